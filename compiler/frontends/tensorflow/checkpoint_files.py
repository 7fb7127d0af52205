"""Finds a checkpoint from any of the ways in which people name one."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from google.protobuf import text_format

from compiler.errors import BadInput, MissingWeights, listing
from compiler.frontends.foreign import TABLE_MAGIC
from compiler.frontends.tensorflow.assets import is_inside
from compiler.frontends.tensorflow.bundle import Bundle
from compiler.frontends.tensorflow.messages import new_message

_FILE_SUFFIX = re.compile(r"\.(index|meta|data-[0-9]+-of-[0-9]+)$")
_V1_SHARDS = "-?????-of-?????"
_LONGEST_STATE_FILE = 2**24


@dataclass(frozen=True)
class Checkpoint:
    """Where a checkpoint should be. `anchor` is the file that the user named; see `is_inside`."""

    folder: Path
    prefix: str
    anchor: Path

    def exists(self) -> bool:
        return bool(self._files(".index") or self._files(".data-*-of-*") or self._is_v1())

    def open(self) -> Bundle:
        if not self._files(".index") and self._is_v1():
            raise MissingWeights(
                f"the checkpoint {self.prefix} is in TensorFlow's V1 format, which passlens does not read. "
                "Restore it in TensorFlow, and save it again to get the V2 format."
            )
        return Bundle(self.folder, self.prefix, self.anchor)

    def _files(self, suffix: str) -> list[Path]:
        pattern = glob.escape(self.prefix) + suffix
        return [self.folder / name for name in glob.glob(pattern, root_dir=self.folder)]  # noqa: PTH207

    def _is_v1(self) -> bool:
        """A V1 checkpoint has no index: each of its files is one table that holds the tensors too."""
        files = self._files("") + self._files(_V1_SHARDS)
        return any(is_inside(file, self.folder, self.anchor) and _is_table(file) for file in files)


def checkpoint_beside(meta_file: Path) -> Checkpoint | None:
    checkpoint = Checkpoint(meta_file.parent, meta_file.stem, meta_file)
    return checkpoint if checkpoint.exists() else None


def named_checkpoint(path: Path) -> Checkpoint:
    """From its prefix, one of its files, its `checkpoint` state file, or its folder."""
    try:
        path = path.absolute()
        if path.name == "checkpoint" and path.is_file() and not _is_table(path):
            folder, prefix = path.parent, _latest(path)
        elif path.is_dir() and not Path(f"{path}.index").is_file():
            folder, prefix = path, _prefix_in(path)
        else:
            folder, prefix = path.parent, _FILE_SUFFIX.sub("", path.name) if path.is_file() else path.name
        checkpoint = Checkpoint(folder, prefix, folder / f"{prefix}.index")
        if prefix and checkpoint.exists():
            return checkpoint
        others = sorted(file.stem for file in folder.glob("*.index"))
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot read the checkpoint {path}: {getattr(error, 'strerror', error)}.") from None
    hint = f" That folder has {listing(others)}." if others else ""
    raise BadInput(f"There is no checkpoint {folder / prefix}.{hint}")


def _prefix_in(folder: Path) -> str:
    if (state := folder / "checkpoint").is_file():
        return _latest(state)
    if (folder / "variables/variables.index").is_file():
        return "variables/variables"
    prefixes = sorted(file.stem for file in folder.glob("*.index"))
    if len(prefixes) != 1:
        found = f"several checkpoints. Name one: {listing(prefixes)}" if prefixes else "no V2 checkpoint"
        raise BadInput(f"The folder {folder} holds {found}.")
    return prefixes[0]


def _latest(state_file: Path) -> str:
    """Only the base name counts, since the file may hold a path of the training machine."""
    with state_file.open(encoding="utf-8", errors="replace") as file:
        text = file.read(_LONGEST_STATE_FILE)
    try:
        state = text_format.Parse(text, new_message("CheckpointState"), allow_unknown_field=True)
    except (text_format.ParseError, RecursionError):
        state = new_message("CheckpointState")
    if not (prefix := PureWindowsPath(state.model_checkpoint_path).name):
        raise BadInput(f"{state_file} does not name a checkpoint. Give the checkpoint's prefix.")
    return re.sub(r"-\?{5}-of-[0-9]+$", "", prefix)  # V1 names its shards by a pattern


def _is_table(file: Path) -> bool:
    try:
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            stream.seek(-len(TABLE_MAGIC), 2)
            return stream.read() == TABLE_MAGIC
    except OSError:
        return False
