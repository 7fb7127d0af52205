"""Writing output files so that none is ever left half-written."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compiler.errors import BadInput


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write to. On success it, and any file written beside it, moves to `path`'s folder."""
    try:
        if path.exists() and not path.is_file():  # a device or pipe is written to, never replaced
            yield path
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".passlens-") as scratch:
            yield Path(scratch, path.name)
            for written in sorted(Path(scratch).iterdir(), key=lambda file: file.name != path.name):
                written.replace(path.parent / written.name)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)
