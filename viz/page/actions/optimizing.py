"""Actions that choose whose passes optimize the model."""

from dataclasses import replace

from compiler.compilation.switches import FILE_STAGE
from compiler.errors import PasslensError
from viz.page.actions.configuring import check_options, recompiled
from viz.page.actions.stepping import go_to
from viz.page.optimizer import with_known_stages
from viz.page.sight import Sight
from viz.page.view import View


def choose_optimizer(sight: Sight, value: str) -> View:
    """With no name, our own passes. Each tool has its own switches."""
    if value == sight.view.optimizer:
        return sight.view
    view = replace(sight.view, optimizer=value, off=(), stage=FILE_STAGE, rewrite=0, steps=False, listing=False)
    check_options(view, sight.source)
    return recompiled(sight, view)


def take_stages(sight: Sight) -> View:
    """The browser asks for this when the tool's steps are known. It cannot fail, or it would be asked for again."""
    view = with_known_stages(sight.workspace, sight.view)
    if view.listing or not view.rewrite:
        return view
    there = sight.moved_to(view)
    try:
        return go_to(there, view.stage, there.rewrite)
    except PasslensError as error:
        return replace(view, notice=str(error))
