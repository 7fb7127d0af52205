"""A small image classifier as a frozen TensorFlow graph, channels last. Building it needs no TensorFlow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tensorboard.compat.proto.attr_value_pb2 import AttrValue

from sample_models.graphdef_writer import FLOAT, INT32, Writer, text

IMAGE_SIZE = 32
CLASSES = 10


def build() -> bytes:
    net = _Net()
    x = net.placeholder("image", [-1, IMAGE_SIZE, IMAGE_SIZE, 3])

    x = net.node("conv1/Pad", "Pad", x, net.integers("conv1/paddings", [[0, 0], [1, 1], [1, 1], [0, 0]]), T=FLOAT)
    x = net.convolution("conv1", x, 3, 8, "VALID")
    x = net.node("conv1/BiasAdd", "BiasAdd", x, net.weight("conv1/bias", [8], 0.1), T=FLOAT)
    x = net.node("conv1/Relu", "Relu", x, T=FLOAT)
    x = net.pool("pool1/MaxPool", "MaxPool", x, 2)

    x = net.convolution("conv2", x, 8, 16, "SAME")
    x = net.batch_norm("conv2/batch_norm", x, 16)
    x = net.node("conv2/Relu", "Relu", x, T=FLOAT)
    x = net.pool("pool2/AvgPool", "AvgPool", x, 4)

    features = (IMAGE_SIZE // 8) ** 2 * 16
    x = net.node("head/flatten", "Reshape", x, net.integers("head/flatten/shape", [-1, features]), T=FLOAT)
    x = net.node("head/MatMul", "MatMul", x, net.weight("head/kernel", [features, CLASSES], features**-0.5), T=FLOAT)
    x = net.node("head/logits", "BiasAdd", x, net.weight("head/bias", [CLASSES], 0.1), T=FLOAT)
    net.node("probabilities", "Softmax", x, T=FLOAT)
    return net.finish()


class _Net(Writer):
    def __init__(self) -> None:
        super().__init__()
        self._random = np.random.default_rng(0)

    def integers(self, name: str, values: Sequence[Any]) -> str:
        return self.constant(name, values, INT32)

    def weight(self, name: str, shape: Sequence[int], spread: float, mean: float = 0.0) -> str:
        """Freezing turns a variable into a constant, and leaves its `read` behind."""
        constant = self.constant(name, self._random.normal(mean, spread, shape))
        return self.node(f"{name}/read", "Identity", constant, T=FLOAT)

    def convolution(self, scope: str, x: str, channels: int, filters: int, padding: str) -> str:
        kernel = self.weight(f"{scope}/kernel", [3, 3, channels, filters], (2 / (9 * channels)) ** 0.5)
        return self.node(f"{scope}/Conv2D", "Conv2D", x, kernel, T=FLOAT, strides=_window(1), padding=text(padding))

    def batch_norm(self, scope: str, x: str, channels: int) -> str:
        means = {"gamma": 1.0, "beta": 0.0, "moving_mean": 0.0, "moving_variance": 2.0}
        weights = [self.weight(f"{scope}/{name}", [channels], 0.1, mean) for name, mean in means.items()]
        attrs = {"T": FLOAT, "U": FLOAT, "epsilon": AttrValue(f=1e-3), "is_training": AttrValue(b=False)}
        return self.node(f"{scope}/FusedBatchNormV3", "FusedBatchNormV3", x, *weights, **attrs)

    def pool(self, name: str, op: str, x: str, size: int) -> str:
        return self.node(name, op, x, T=FLOAT, ksize=_window(size), strides=_window(size), padding=text("VALID"))


def _window(size: int) -> AttrValue:
    return AttrValue(list={"i": [1, size, size, 1]})
