"""`passlens ui`"""

from typing import Annotated

from typer import Option

from compiler.limits import DEFAULT_MAX_ITERATIONS
from viz.assignments import parse_columns
from viz.cli import options as opt
from viz.cli.compiling import DATA, RUNNING, Compiling, option, with_compiling_options
from viz.page.launch import ui as open_page
from viz.page.server import LOOPBACK


@with_compiling_options
def ui(
    compiling: Compiling,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="By default 8050, or any free one.", show_default=False)
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Listen here, such as on 0.0.0.0. The printed address then has a token.")
    ] = LOOPBACK,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    expect: opt.Expect = None,
    max_iterations: Annotated[
        int, Option(min=1, metavar="N", help="Give up on a loop after this many.", rich_help_panel=RUNNING)
    ] = DEFAULT_MAX_ITERATIONS,
    feeds: Annotated[str | None, option("--feeds", "MODEL", "A model for the pipeline to feed.", DATA)] = None,
    column: opt.Columns = None,
) -> None:
    """Open the page, and serve it on this machine until Ctrl+C."""
    open_page(
        compiling.model,
        host=host,
        port=port,
        browser=not no_browser,
        checkpoint=compiling.checkpoint,
        tags=compiling.tags,
        init=compiling.init or (),
        inputs=compiling.inputs,
        expect=expect,
        max_iterations=max_iterations,
        feeds=feeds,
        columns=parse_columns(column),
        **compiling.run_arguments,
        **compiling.compile_arguments,
    )
