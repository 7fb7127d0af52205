"""Joins the subcommands, and turns errors into one message and an exit status."""

import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

from typer import Exit, Option, Typer

from compiler.errors import CompilerBug, PasslensError, Unsupported

# Each is the function of that name in the module of that name.
_COMMANDS = (
    "ui",
    "passes",
    "dump",
    "lower",
    "run",
    "nan",
    "profile",
    "state",
    "data",
    "export",
    "mapping",
    "backends",
    "verify",
    "compare",
    "diff",
    "reduce",
    "report",
)
# They work in Python between the products, while BLAS's other threads would spin.
_SEARCHES = ("nan", "verify", "reduce")
# In new objects. The passes make many that live to the end.
_GC_THRESHOLD = 100_000
# A request waits this long for the interpreter after each read or write, while another thread computes.
_SWITCH_SECONDS = 0.001


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"passlens {version('passlens')}")
        raise Exit


def _overview(
    _: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """A step-through debugger for machine-learning graph compilers. With no command, it opens the page."""


def _means_ui(words: Sequence[str]) -> bool:
    """`passlens`, `passlens model.onnx` and `passlens --port 9000` name no command. A mistyped one is an error."""
    return not words or (not words[0].isalpha() and words[0] not in ("-h", "--help", "--version"))


def _commands_for(first_word: str) -> Typer:
    """Only the one that is named, since importing and setting up the others takes longer than many a command."""
    commands = Typer(
        add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    commands.callback()(_overview)
    for name in [first_word] if first_word in _COMMANDS else _COMMANDS:
        commands.command()(getattr(import_module(f"viz.cli.{name}"), name))
    return commands


@contextmanager
def _starting_quickly(first_word: str) -> Iterator[None]:
    """Around the imports, if the process is ours. Modules are never garbage, so the collector need not search them."""
    if first_word in _SEARCHES:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_GC_THRESHOLD)
    sys.setswitchinterval(_SWITCH_SECONDS)
    atexit.register(gc.freeze)  # nor need it search what the exit frees anyway
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        _dispatch(arguments)
    except KeyboardInterrupt:  # during the imports, before Typer sees to it
        sys.exit(128 + signal.SIGINT)


def _dispatch(arguments: Sequence[str] | None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    words = ["ui", *words] if _means_ui(words) else words
    with _starting_quickly(words[0]) if arguments is None else nullcontext():
        commands = _commands_for(words[0])
    from viz.cli.terminal import say  # it imports numpy

    try:
        commands(words, prog_name="passlens")
    except MemoryError:
        say("There is not enough memory for this model.")
        sys.exit(Unsupported.exit_status)
    except Exception as error:
        if isinstance(error, PasslensError) and not isinstance(error, CompilerBug):
            say(str(error))
            sys.exit(error.exit_status)
        traceback.print_exc()
        say("This is a bug in passlens, not a fault of your model.")
        sys.exit(CompilerBug.exit_status)
