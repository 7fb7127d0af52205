"""`passlens ui`"""

from typing import Annotated

from typer import Argument, Option

from compiler.compilation.options import Options
from viz.assignments import parse_backend_options
from viz.cli import options as opt
from viz.page.launch import ui as open_page


def ui(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help=opt.MODEL_HELP, show_default=False)] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="By default 8050, or any free one.", show_default=False)
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    inputs: opt.Inputs = None,
    expect: opt.Expect = None,
    backend: opt.Backend = "onnxruntime",
    backend_option: opt.BackendOption = None,
    seed: opt.Seed = 0,
    fetch: opt.Fetch = None,
    feed: opt.Feed = None,
    target: opt.Target = None,
    dim: opt.Dim = None,
    shape: opt.Shape = None,
    disable_pass: opt.DisablePass = None,
    max_fold_bytes: opt.MaxFoldBytes = Options.max_fold_bytes,
) -> None:
    """Open the page, and serve it on this machine until Ctrl+C."""
    open_page(
        model,
        port=port,
        browser=not no_browser,
        inputs=inputs,
        expect=expect,
        backend=backend,
        backend_options=parse_backend_options(backend_option),
        seed=seed,
        **opt.compile_arguments(fetch, feed, target, dim, shape, disable_pass, max_fold_bytes),
    )
