"""Another tool's stages have no names until the tool has run. Meanwhile a view is `listing`, and shows the file."""

from dataclasses import replace

from compiler.compilation.switches import FILE_STAGE
from compiler.errors import PasslensError
from viz.page.panes.pairing import STEP_BEFORE
from viz.page.view import View
from viz.page.workspace import Workspace

# For a small model, that spares the page from showing the file in between.
_MOMENT_SECONDS = 0.4


def with_known_stages(workspace: Workspace, view: View) -> View:
    """It waits only for a moment. A switch can take away the stage of a later pass, and the file then stands for it."""
    compiling = workspace.compiling(view)
    if not compiling.is_listed(0 if view.listing else _MOMENT_SECONDS):
        return replace(view, listing=True)
    stages, wanted = compiling.compilation.progress, view.stage

    def known(stage: str) -> str:
        try:
            return stages.names[stages.index_of(stage)]
        except PasslensError:
            return FILE_STAGE

    beside = view.beside if view.second or view.beside in ("", STEP_BEFORE) else known(view.beside)
    view = replace(view, listing=False, stage=known(wanted), beside=beside)
    return replace(view, rewrite=0) if view.stage == FILE_STAGE else view


def without_tool(view: View) -> View:
    """Its compilation has the file's stage, and never waits for the tool."""
    return replace(view, optimizer="", off=())
