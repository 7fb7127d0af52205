import pytest

from compiler.errors import BadInput
from compiler.files import replacing, write_file


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_file(path := tmp_path / "new/out.bin", b"old")
    with pytest.raises(ZeroDivisionError), replacing(path) as scratch:
        scratch.write_bytes(b"half")
        raise ZeroDivisionError
    assert [(file, file.read_bytes()) for file in path.parent.iterdir()] == [(path, b"old")]


@pytest.mark.parametrize("place", [".", "file/out.bin"])
def test_a_place_that_cannot_be_written_is_bad_input(tmp_path, place):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="Cannot write"):
        write_file(tmp_path / place, b"")
