"""The time and memory of each stage of one model, as JSON. Each measurement needs a process of its own.

A stage's memory is the most that the model and its stages take while that one is made.

python benchmarks/stage_costs.py MODEL time|memory
"""

import gc
import json
import sys
import time
import tracemalloc

import passlens


def main(model: str, wanted: str) -> None:
    # A collection is charged to whichever stage it interrupts, though it searches what all of them have made.
    gc.disable()
    passlens.load_sample("transformer").compile().stage(-1)  # for the imports that the first stages would pay for
    if wanted == "memory":
        tracemalloc.start()
    costs: dict[str, float] = {}

    def measured(name: str, began: float) -> None:
        costs[name] = tracemalloc.get_traced_memory()[1] if wanted == "memory" else time.perf_counter() - began

    began = time.perf_counter()
    compilation = passlens.load(model).compile()
    measured("file", began)
    for name in compilation.stage_names[1:]:
        tracemalloc.reset_peak()
        began = time.perf_counter()
        compilation.stage(name)
        measured(name, began)
    print(json.dumps(costs))


if __name__ == "__main__":
    main(*sys.argv[1:])
