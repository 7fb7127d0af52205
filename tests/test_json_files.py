from dataclasses import dataclass, field
from typing import Annotated

import pytest

from compiler import json_files
from compiler.errors import BadInput
from compiler.json_files import between, from_json, read_json, to_json


@dataclass(frozen=True)
class Shelf:
    title: str
    counts: dict[str, tuple[Annotated[int, between(0, 9)], ...]] = field(default_factory=dict)


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        path = tmp_path / "shelf.txt"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return read_json(path, Shelf, "shelf file", 2, **options)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding):
    text = to_json({"title": "棚 é", "counts": {"a/b": [1, 2]}}, 2).replace("\n", "\r\n")
    assert read(text.encode(encoding)) == Shelf("棚 é", {"a/b": (1, 2)})


def test_a_whole_number_may_have_a_point(read):
    assert read('{"version": 2.0, "title": "", "counts": {"a": [0.3e1]}}').counts == {"a": (3,)}


def test_all_problems_are_told_at_once_with_their_places(read):
    with pytest.raises(BadInput) as raised:
        read('{"counts": {"a/b": [1, 12, "3", true, 1.5], "c": [], "c": {}}, "tilte": "x"}')
    header, *lines = str(raised.value).split("\n  ")
    assert header.endswith("shelf.txt. It has 9 problems:")
    assert set(lines) == {
        "counts.c: this key is given twice.",
        "version: it is missing, and should be 2.",
        "title: it is missing.",
        "tilte: there is no such key.",
        'counts["a/b"][1]: expected 0 to 9, but found 12.',
        'counts["a/b"][2]: expected a whole number, but found "3".',
        'counts["a/b"][3]: expected a whole number, but found true.',
        'counts["a/b"][4]: expected a whole number, but found 1.5.',
        "counts.c: expected a list, but found an object.",
    }


BROKEN = {
    "empty": ("", "it is empty"),
    "syntax": ('{"version": 2,\n "title": "a" "b"}', "line 2, column 15 is not valid JSON: .* at '.b.}'"),
    "not an object": ("[]", "expected an object, but found a list"),
    "newer": ('{"version": 3, "new": 1}', r"version: this passlens reads version 2, but found 3\.$"),
    "version as text": ('{"version": "2"}', 'but found "2"'),
    "binary": (b"\x08\x80\xff\xfe", "not text"),
    "deep": ('{"title": ' + "[" * 40 + "]" * 40 + "}", "nests more than 32 levels"),
    "deeper than the stack": ("[" * 100_000, "nests more than 32 levels"),
    "long number": ('{"version": ' + "9" * 5000 + "}", "digits"),
    "half a character": (r'{"version": 2, "title": "\ud800"}', "half of a character"),
    "flood": ('{"version": 2, "title": "", "counts": {"a": [' + "10," * 99 + "10]}}", r"\.\.\. and 80 more\.$"),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_file_is_bad_input(read, case):
    data, message = BROKEN[case]
    with pytest.raises(BadInput, match=message) as raised:
        read(data)
    assert str(raised.value).startswith("Cannot read the shelf file ")


def test_a_file_over_the_limit_is_not_parsed(read, monkeypatch):
    text = '{"version": 2, "title": ""}'
    monkeypatch.setattr(json_files, "MAX_JSON_BYTES", len(text))
    assert read(text) == Shelf("")
    with pytest.raises(BadInput, match="over the limit"):
        read(text + " ")


@pytest.mark.parametrize(("name", "message"), [("absent.json", "no such file"), (".", "is a directory")])
def test_a_path_that_is_no_file_is_bad_input(tmp_path, name, message):
    with pytest.raises(BadInput, match=message):
        read_json(tmp_path / name, Shelf, "shelf file", 2)


def test_a_version_that_may_be_left_out_is_still_checked(read):
    assert read('{"title": "a"}', needs_version=False) == Shelf("a")
    with pytest.raises(BadInput, match="reads version 2"):
        read('{"title": "a", "version": 1}', needs_version=False)


def test_a_mapping_with_python_objects_is_bad_input():
    with pytest.raises(BadInput, match="values that JSON cannot"):
        from_json({"title": object()}, Shelf, "the shelf", 2, needs_version=False)
