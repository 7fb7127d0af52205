"""passlens on big models, beside Netron, Model Explorer and ONNX Script. docs/big-models.md has the method.

python benchmarks/big_models.py FOLDER [--only PART ...]

FOLDER keeps the models and the other viewers between runs, and needs 5 GB. The exit status is 1 if an aim is missed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

import numpy as np
import onnx
import onnxscript.optimizer
import page_actions
import synthetic
from commands import PASSLENS
from huggingface_hub import hf_hub_download
from timing import side_by_side
from viewers import EXPLORER, NETRON, OURS, opened

import passlens

_REPEATS = 3
_QUERIES = ["matmul", "op:add", "layer", "f32", "softmax", "no such thing", "1x8", "op:reshape 2", "a", "weight"]
_QUERIES += ["dtype:i64", "transpose 1", "shape:16", "mul", "norm", "flows.4 conv", "layer.900 q", "0", "out", "tanh"]


def _download(repository: str, file: str, path: Path) -> None:
    shutil.copy(hf_hub_download(repository, file), path)


_MODELS: dict[str, Callable[[Path], None]] = {
    "MiniLM": partial(_download, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "Piper": partial(_download, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "Kokoro": partial(_download, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "5,000": partial(synthetic.transformer, 5_000),
    "50,000": partial(synthetic.transformer, 50_000),
    "chain": partial(synthetic.chain, 100_000),
    "heavy": partial(synthetic.heavy, 4),
}


class Figure(NamedTuple):
    what: str
    value: float
    # The most that it should be.
    aim: float = float("inf")


class Bench:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _model(self, name: str) -> Path:
        if not (path := self._folder / f"{name.replace(',', '')}.onnx").exists():
            _MODELS[name](path)
        return path

    @property
    def _peers(self) -> Path:
        """An environment of their own, since Dash would import the IPython that Model Explorer brings."""
        if not (python := self._folder / "peers/bin/python").exists():
            venv.create(python.parents[1], with_pip=True)
            # With our ml_dtypes, since its newest is slow to import.
            wanted = ["netron", "ai-edge-model-explorer", "model-explorer-onnx", f"ml_dtypes=={version('ml_dtypes')}"]
            subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
        return python

    def opening(self) -> Iterator[Figure]:
        def seconds(viewer: str, model: str) -> float:
            with opened(viewer, self._model(model), self._peers) as view:
                return view.seconds

        viewers = (OURS, NETRON, EXPLORER)
        for viewer in viewers:  # which leaves compiled bytecode, as an installation does
            seconds(viewer, "MiniLM")
        aims = {"MiniLM": 2.0, "Piper": 0.55, "Kokoro": float("inf"), "5,000": float("inf"), "50,000": 0.2}
        for model, aim in aims.items():
            rounds = [[seconds(viewer, model) for viewer in viewers] for _ in range(_REPEATS)]
            ours, netron, explorer = map(median, zip(*rounds, strict=True))
            what = f"First view of {model}: {ours:.2f} s, Netron {netron:.2f} s, Model Explorer {explorer:.2f} s"
            yield Figure(f"{what}. To the faster", ours / min(netron, explorer), aim)

    def stepping(self) -> Iterator[Figure]:
        for model in ("Piper", "50,000"):
            with opened(OURS, self._model(model), Path()) as view:
                page_actions.await_passes(view.page)
                times = {"a step": page_actions.steps(view.page)}
                page_actions.go_to(view.page, "fuse")
                times["a search"] = page_actions.searches(view.page, _QUERIES)
                times["opening a scope"] = page_actions.openings(view.page, 20)
                for action, taken in times.items():
                    yield Figure(f"{model}, {action}: median, ms", median(taken), 200)
                    slow = quantiles(taken, n=20, method="inclusive")[-1]
                    yield Figure(f"{model}, {action}: 95th percentile, ms", slow, 1000)
                yield Figure(f"{model}, the server's peak, MB", view.peak_bytes / 1e6, 1500)

    def passes(self) -> Iterator[Figure]:
        path = self._model("Piper")
        ours, theirs = side_by_side(
            lambda: passlens.load(path).compile().stage(-1),
            lambda: onnxscript.optimizer.optimize(onnx.load(path)),
            repeats=_REPEATS,
        )
        yield Figure(f"All stages of Piper: {ours:.1f} s, ONNX Script {theirs:.1f} s. Ratio", ours / theirs, 1)

    def growth(self) -> Iterator[Figure]:
        def costs(model: str, kind: str) -> dict[str, float]:
            command = [sys.executable, Path(__file__).with_name("stage_costs.py"), self._model(model), kind]
            return json.loads(subprocess.check_output(list(map(str, command))))

        # Some stages take under a millisecond, so the sizes take turns, and more often than elsewhere.
        for kind, repeats in (("time", 7), ("memory", 1)):
            turns = [[costs(model, kind) for model in ("5,000", "50,000")] for _ in range(repeats)]
            small, big = ({x: median(run[x] for run in runs) for x in runs[0]} for runs in zip(*turns, strict=True))
            for stage in sorted(big, key=lambda stage: -big[stage] / small[stage])[:3]:
                amount = f"{big[stage] * 1e3:,.1f} ms" if kind == "time" else f"{big[stage] / 1e6:,.0f} MB"
                yield Figure(f"Most growth in {kind}: {stage}, to {amount}", big[stage] / small[stage], 12)
            if kind == "time":
                total = sum(big.values())
                yield Figure(f"Growth of all stages' time, to {total:.1f} s", total / sum(small.values()), 12)

    def extremes(self) -> Iterator[Figure]:
        with opened(OURS, self._model("heavy"), Path()) as view:
            page_actions.await_passes(view.page)
            page_actions.steps(view.page)
            yield Figure("4 GiB of weights, opened and stepped through: peak, MB", view.peak_bytes / 1e6, 600)
        inputs, outputs = self._folder / "x.npz", self._folder / "y.npz"
        np.savez(inputs, x=np.arange(4, dtype=np.float32))
        command = [PASSLENS, "run", self._model("chain"), "--inputs", inputs, "--out", outputs]
        (seconds,) = side_by_side(lambda: subprocess.check_output(list(map(str, command))), repeats=1)
        error = np.abs(np.load(outputs)["y"] - np.arange(100_000, 100_004)).max()
        yield Figure(f"A chain of 100,000 nodes compiles and runs in {seconds:.0f} s. Its error", error, 0)


def main() -> None:
    parts = ["opening", "stepping", "passes", "growth", "extremes"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    bench, missed = Bench(arguments.folder.absolute()), 0
    print(f"On {os.cpu_count()} cores with a load of {os.getloadavg()[0]:.1f}")
    for what, value, aim in (figure for part in arguments.only for figure in getattr(bench, part)()):
        verdict = "" if aim == float("inf") else f" ({'within' if value <= aim else 'OVER'} {aim:g})"
        print(f"{what}: {value:,.{2 if value < 100 else 0}f}{verdict}", flush=True)
        missed += not value <= aim
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
