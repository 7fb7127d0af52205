"""Finds the SavedModel in a folder or a zip archive."""

import os
import shutil
import stat
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from compiler.errors import BadInput, Unsupported, listing
from compiler.frontends.tensorflow.assets import SAVED_MODEL_FILES
from compiler.limits import ANY_ZIP_MAY_GIVE, MAX_UNPACKED_BYTES, MAX_ZIP_DEPTH, MAX_ZIP_ENTRIES, MAX_ZIP_RATIO

_SEARCH_DEPTH, _SEARCHED_FOLDERS = 3, 1000
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


class _ScratchFolder(type(Path())):  # type: ignore[misc]
    """Unlike a plain Path it can be weakly referenced, so its files can go when the last holder of this object does."""


def find_in_folder(folder: Path) -> Path | None:
    """The saved_model.pb of the folder itself, of its latest numbered version, or of the only SavedModel below it."""
    found = []
    for root, folders, files in islice(os.walk(folder), _SEARCHED_FOLDERS):
        place = PurePosixPath(*Path(root).relative_to(folder).parts)
        models = [place / name for name in SAVED_MODEL_FILES if name in files]
        found += models
        is_end = models or len(place.parts) == _SEARCH_DEPTH
        folders[:] = [] if is_end else sorted(name for name in folders if not name.startswith("."))
    return folder / _choose(found, str(folder)) if found else None


def unpack(archive_file: IO[bytes], name: str) -> tuple[Path, str] | None:
    """A temporary folder with the archive's SavedModel, and the name of its main file. None if it holds none.

    The folder is removed once nothing refers to the Path object that is returned.
    """
    try:
        with zipfile.ZipFile(archive_file) as archive:
            members = {PurePosixPath(x.filename.replace("\\", "/")): x for x in archive.infolist() if not x.is_dir()}
            models = [path for path in members if path.name in SAVED_MODEL_FILES]
            if not models:
                return None
            _check(members, name, archive_file.seek(0, os.SEEK_END))
            model = _choose(models, name)
            folder = _ScratchFolder(tempfile.mkdtemp(prefix="passlens-"))
            weakref.finalize(folder, shutil.rmtree, str(folder), ignore_errors=True)
            for path, member in members.items():
                if path.is_relative_to(model.parent) and not member.filename.endswith("\\"):
                    target = Path(folder, path.relative_to(model.parent))
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(member) as packed, target.open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
            return folder, model.name
    except _ZIP_FAULTS as error:
        cause = getattr(error, "strerror", None) or str(error) or "it is cut off"
        cause = "it is encrypted" if "encrypted" in cause else cause
        raise BadInput(f"Cannot unpack the zip archive {name}: {cause}.") from None


def _check(members: dict[PurePosixPath, zipfile.ZipInfo], name: str, packed_size: int) -> None:
    if len(members) > MAX_ZIP_ENTRIES:
        raise Unsupported(f"{name} is over the limit of {MAX_ZIP_ENTRIES:,} files. Unpack it, and open the folder.")
    size = sum(member.file_size for member in members.values())
    if size > min(MAX_UNPACKED_BYTES, max(ANY_ZIP_MAY_GIVE, MAX_ZIP_RATIO * packed_size)):
        raise Unsupported(f"{name} would unpack to {size:,} bytes, which is over the limit. Unpack it yourself.")
    for path, member in members.items():
        if ".." in path.parts or any(PureWindowsPath(part).anchor for part in path.parts):
            raise BadInput(f"{name} holds {member.filename!r}, a path that leaves the archive.")
        if len(path.parts) > MAX_ZIP_DEPTH:
            raise Unsupported(f"{name} is over the limit of {MAX_ZIP_DEPTH} nested folders.")
        if stat.S_ISLNK(member.external_attr >> 16):
            raise BadInput(f"{name} holds the link {member.filename!r}. Pack the file itself.")
        # Python bounds only deflate's output by the size that the archive declares.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unsupported(f"{name} is compressed with another method than deflate. Unpack it, and open the folder.")


def _choose(files: Iterable[PurePosixPath], container: str) -> PurePosixPath:
    # Of two files in one folder, TensorFlow prefers the binary one, which sorts first.
    by_folder = {file.parent: file for file in sorted(files, reverse=True)}
    outermost = sorted(folder for folder in by_folder if by_folder.keys().isdisjoint(folder.parents))
    if len(outermost) == 1:
        return by_folder[outermost[0]]
    if len({folder.parent for folder in outermost}) == 1 and all(x.name.isdecimal() for x in outermost):
        return by_folder[max(outermost, key=lambda folder: int(folder.name))]  # as TensorFlow Serving does
    raise BadInput(f"{container} holds several SavedModels. Open one of them: {listing(map(str, outermost))}.")
