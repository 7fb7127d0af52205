"""Exports Keras models as SavedModels, and checks that they lose their batch norms and keep TensorFlow's logits.

python benchmarks/keras_models.py [FOLDER]

The exports are kept in FOLDER, if one is given. The exit status is 1 if a batch norm is left or a logit differs.
"""

import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

import passlens

MODELS = ("MobileNetV2", "ResNet50")
SIDE = 224
# Keras spells a batch norm out in arithmetic, where TensorFlow 1 had one op.
NORM_OPS = re.compile(r"Mul|Add|AddV2|Sub|Div|Rsqrt|BatchNormalization|FusedBatchNorm\w*")


def images(count: int, seed: int) -> NDArray[np.float32]:
    """Blocks of colour with noise. Pure noise would look the same to the last pooling, whatever its seed."""
    random = np.random.default_rng(seed)
    blocks = random.normal(size=(count, 4, 4, 3)).repeat(SIDE // 4, axis=1).repeat(SIDE // 4, axis=2)
    return (blocks + random.normal(scale=0.5, size=blocks.shape)).astype(np.float32)


def export(name: str, folder: Path) -> list[str]:
    """Seeded weights, with batch norms that are calibrated and scale and shift too. Returns the norms' names."""
    tf.keras.utils.set_random_seed(0)
    model = getattr(tf.keras.applications, name)(weights=None, input_shape=(SIDE, SIDE, 3), classifier_activation=None)
    norms = [layer for layer in model.layers if isinstance(layer, tf.keras.layers.BatchNormalization)]
    random = np.random.default_rng(0)
    for norm in norms:
        norm.gamma.assign(random.uniform(0.5, 1.0, norm.gamma.shape))
        norm.beta.assign(random.uniform(0.0, 1.0, norm.beta.shape))
        norm.momentum = 0.0  # so that one batch sets the statistics
    model(images(8, seed=1), training=True)
    model.export(str(folder), verbose=False)
    return [norm.name for norm in norms]


def norms_in(graph: Any, file: Any, layers: list[str]) -> int:
    """The batch-norm layers from which an arithmetic node of the graph descends."""
    nodes = (node for node in graph.nodes.values() if NORM_OPS.fullmatch(node.op_type))
    scopes = {scope for node in nodes for origin in node.origins for scope in file.nodes[origin].name.split("/")}
    return sum(layer in scopes or f"{layer}_1" in scopes for layer in layers)


def check(name: str, folder: Path) -> bool:
    layers = export(name, folder)
    loaded = tf.saved_model.load(str(folder))
    serve = loaded.signatures["serving_default"]
    (feed,) = serve.structured_input_signature[1]
    inputs = {feed: images(2, seed=2)}
    ((fetch, logits),) = ((key, value.numpy()) for key, value in serve(**inputs).items())
    scale, contrast = np.abs(logits).max(), np.abs(logits[0] - logits[1]).max()
    if contrast < 0.1 * scale:
        raise SystemExit(f"{name} gives nearly the same logits for two images, so it would prove nothing.")

    began = time.perf_counter()
    compilation = passlens.load(folder).compile()
    first, *_, last = (stage.graph for stage in compilation.stages)
    seconds = time.perf_counter() - began
    before, after = norms_in(first, first, layers), norms_in(last, first, layers)
    ops = Counter(node.op_type for node in last.nodes.values())
    print(f"{name}: opened and compiled in {seconds:.1f} s. Batch norms: {before} before, {after} after.")
    print(f"  {len(first.nodes)} nodes become {ops.total()}: {dict(ops.most_common())}")
    print(f"  Logits reach {scale:.2f}, and those of two images differ by up to {contrast:.2f}.")
    is_right = before == len(layers) and after == 0
    for backend in ("onnxruntime", "numpy"):
        (verdict,) = compilation.run(inputs, backend=backend).compare({fetch: logits})
        print(f"  {backend}: {'matches' if verdict.matches else 'DIFFERS'}, largest error {verdict.max_error:.1e}.")
        is_right &= verdict.matches
    return is_right


def main(kept_in: str | None = None) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        outcomes = [check(name, Path(kept_in or scratch, name)) for name in MODELS]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
