"""Options that some of the commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from viz.cli.compiling import RUNNING, option

Json = Annotated[bool, Option("--json", help="Print JSON in place of a table.")]
StageKey = Annotated[str | None, Option("--stage", metavar="N|NAME", help="By default, the last.", show_default=False)]
Expect = Annotated[Path | None, option("--expect", "OUT.npz", "Compare the outputs with these arrays.", RUNNING)]
