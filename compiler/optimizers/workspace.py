"""A scratch folder that holds the model, and the calls of a tool on it."""

import json
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compiler import worker
from compiler.errors import BadInput, Unsupported
from compiler.optimizers.handover import Handover
from compiler.optimizers.registry import title
from compiler.optimizers.steps import FailureKind, ToolFailed

LIMIT_VARIABLE = "PASSLENS_OPTIMIZER_SECONDS"
_LEAST_SECONDS, _SECONDS_PER_NODE, _SECONDS_PER_BYTE = 120, 0.1, 5e-7
_LONGEST_DETAIL = 600


def time_limit(nodes: int, nbytes: int) -> float:
    """For one run of a tool."""
    if not (given := os.environ.get(LIMIT_VARIABLE)):
        return round(_LEAST_SECONDS + nodes * _SECONDS_PER_NODE + nbytes * _SECONDS_PER_BYTE)
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise BadInput(f"{LIMIT_VARIABLE} must be a positive number of seconds, not {given!r}.")
    return seconds


@dataclass(frozen=True)
class Workspace:
    tool: str
    folder: Path
    handover: Handover
    seconds: float
    cancel: threading.Event | None

    def call(self, function: str, **arguments: object) -> Any:
        """Run a function of the tool's module in `inside`. Raises ToolFailed, with no pass named."""
        return call_tool(self.tool, function, self.seconds, self.cancel, folder=str(self.folder), **arguments)


@contextmanager
def open_workspace(
    tool: str, handover: Handover, seconds: float, cancel: threading.Event | None
) -> Iterator[Workspace]:
    try:
        with worker.scratch_folder() as folder:
            handover.write(folder)
            yield Workspace(tool, folder, handover, seconds, cancel)
    except OSError as error:
        raise Unsupported(f"Cannot keep {title(tool)}'s files in the temporary folder: {error.strerror}.") from None


def call_tool(tool: str, function: str, seconds: float, cancel: threading.Event | None, **arguments: object) -> Any:
    module = f"compiler.optimizers.inside.{tool}"
    # A new worker's imports must not count as a hang. If they fail, the call below reports why.
    with suppress(TimeoutError, worker.WorkerFailed):
        worker.call("compiler.optimizers.inside.jobs:load", module.encode(), _LEAST_SECONDS, cancel)
    payload = json.dumps([f"{module}:{function}", arguments]).encode()
    kind: FailureKind
    try:
        reply = json.loads(worker.call("compiler.optimizers.inside.jobs:serve", payload, seconds, cancel))
    except TimeoutError:
        kind, detail = "hang", f"it did not finish in {seconds:g} seconds. {LIMIT_VARIABLE} sets this limit"
    except worker.WorkerFailed as error:
        kind, detail = "crash" if isinstance(error, worker.WorkerDied) else "error", str(error)
    else:
        if "refusal" in reply:
            raise Unsupported(reply["refusal"])
        if "error" not in reply:
            return reply["result"]
        kind, detail = "error", reply["error"]
    raise ToolFailed(title(tool), kind, " ".join(detail.split())[:_LONGEST_DETAIL])
