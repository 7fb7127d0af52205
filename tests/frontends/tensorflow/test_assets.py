import pytest

from compiler.errors import BadInput
from compiler.frontends.tensorflow import assets
from compiler.frontends.tensorflow.assets import read_asset


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model/assets").mkdir(parents=True)
    (tmp_path / "model/assets/vocab.txt").write_text("words")
    (tmp_path / "model/beside.txt").write_text("beside")
    (tmp_path / "outside.txt").write_text("outside")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "name",
    ["assets/vocab.txt", "/export/1/assets/vocab.txt", r"C:\data\vocab.txt", "gs://b/vocab.txt", "data/vocab.txt"],
)
def test_a_path_of_the_exporting_machine_is_found_by_its_base_name(folder, name):
    assert read_asset(folder, name) == b"words"
    assert read_asset(folder, name.replace("vocab", "beside")) == b"beside"


def test_nothing_is_read_outside_the_folder(folder):
    (folder / "assets/link.txt").symlink_to(folder.parent / "outside.txt")
    for name in ("../outside.txt", "assets/../../outside.txt", str(folder.parent / "outside.txt"), "assets/link.txt"):
        with pytest.raises(BadInput, match="leaves the model's folder"):
            read_asset(folder, name)


@pytest.mark.parametrize("name", ["assets/absent.txt", "assets", "", "a\0b", "x" * 5000])
def test_what_is_no_file_gets_a_message(folder, name):
    with pytest.raises(BadInput, match="asset"):
        read_asset(folder, name)


def test_an_asset_needs_a_folder_and_has_a_limit(folder, monkeypatch):
    with pytest.raises(BadInput, match="in memory"):
        read_asset(None, "assets/vocab.txt")
    monkeypatch.setattr(assets, "MAX_ASSET_BYTES", 4)
    with pytest.raises(BadInput, match="over the limit"):
        read_asset(folder, "assets/vocab.txt")


def test_a_byte_order_mark_is_warned_of(tmp_path):
    (tmp_path / "marked.txt").write_text("a\n", "utf-8-sig")
    (tmp_path / "plain.txt").write_text("a\n", "utf-8")
    assert "byte-order mark" in assets.asset_warnings(tmp_path, "marked.txt")[0]
    assert assets.asset_warnings(tmp_path, "plain.txt") == []
