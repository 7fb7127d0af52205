"""`passlens ui`"""

from typing import Annotated

from typer import Option

from viz.cli import options as opt
from viz.cli.compiling import Compiling, with_compiling_options
from viz.page.launch import ui as open_page


@with_compiling_options
def ui(
    compiling: Compiling,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="By default 8050, or any free one.", show_default=False)
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    expect: opt.Expect = None,
) -> None:
    """Open the page, and serve it on this machine until Ctrl+C."""
    open_page(
        compiling.model,
        port=port,
        browser=not no_browser,
        checkpoint=compiling.checkpoint,
        tags=compiling.tags,
        init=compiling.init or (),
        inputs=compiling.inputs,
        expect=expect,
        **compiling.run_arguments,
        **compiling.compile_arguments,
    )
