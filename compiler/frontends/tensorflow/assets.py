from pathlib import Path


def read_asset(folder: Path | None, name: str) -> bytes:
    raise NotImplementedError
