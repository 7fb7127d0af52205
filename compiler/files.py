"""Which files a model may name, and writing ours so that none is ever left half-written."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compiler.errors import BadInput


def is_inside(file: Path, folder: Path) -> bool:
    """After links are followed. Only Hugging Face's cache may link out, from `snapshots/` into `blobs/`."""
    try:
        real, root = file.resolve(), folder.resolve()
        is_blob = real.parent.name == "blobs" and root.is_relative_to(real.parent.with_name("snapshots"))
        return real.is_relative_to(root) or (is_blob and file.parent.resolve().is_relative_to(root))
    except (OSError, ValueError, RuntimeError):
        return False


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
        raise BadInput(f"Cannot write {path}: {error.strerror or error}.") from None


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)
