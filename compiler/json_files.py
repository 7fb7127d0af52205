"""Reads the JSON files of our own formats, each into a dataclass that describes its shape."""

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from compiler.errors import BadInput, counted
from compiler.limits import MAX_JSON_BYTES, MAX_JSON_NESTING

Shape = TypeVar("Shape")
# Keys and indexes, from the top of a document down.
Place: TypeAlias = Sequence[str | int]
Problem: TypeAlias = tuple[Place, str]

_MOST_SHOWN_CHARACTERS = 60
_TOO_DEEP = f"it nests more than {MAX_JSON_NESTING} levels deep"
# By the type of pydantic's error, where its own words are those of Python and not of JSON.
_EXPECTED = {
    **dict.fromkeys(("dataclass_type", "dict_type", "mapping_type"), "an object"),
    **dict.fromkeys(("list_type", "tuple_type"), "a list"),
    "bool_type": "true or false",
    "float_type": "a number",
    "int_type": "a whole number",
    "string_type": "a string",
}


@dataclass(frozen=True)
class Check:
    """As in `Annotated[str, Check(find_problem)]`. The function gives a clause that says what is wrong, or None."""

    find_problem: Callable[[Any], str | None]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(self._passed, handler(source))

    def _passed(self, value: Any) -> Any:
        if problem := self.find_problem(value):
            raise ValueError(problem)
        return value


def between(least: int, most: int) -> Check:
    return Check(lambda x: None if least <= x <= most else f"expected {least:,} to {most:,}, but found {shown(x)}")


def read_json(path: Path, shape: type[Shape], kind: str, version: int, needs_version: bool = True) -> Shape:
    """`kind` is such as "target file". The file's key "version" is checked here, and is not part of `shape`."""
    source = f"the {kind} {path}"
    return from_json(parse_json(path, source), shape, source, version, needs_version)


def from_json(document: Any, shape: type[Shape], source: str, version: int, needs_version: bool = True) -> Shape:
    """Of a document that is already in memory. Raises one BadInput that lists all problems."""
    from pydantic import ValidationError  # its import takes longer than most commands' own work

    if not isinstance(document, Mapping):
        raise refused(source, [((), f"expected an object, but found {shown(document)}")])
    problems = list(structural_problems(document, source))
    if "version" not in document:
        problems += [(("version",), f"it is missing, and should be {version}")] if needs_version else []
    elif type(found := document["version"]) is not int or found != version:  # other problems may be none there
        raise refused(source, [(("version",), f"this passlens reads version {version}, but found {shown(found)}")])
    content = {key: value for key, value in document.items() if key != "version"}
    try:
        text = json.dumps(content, default=dict)
    except (TypeError, ValueError):
        raise refused(source, [((), "it holds values that JSON cannot")]) from None
    try:
        result: Shape = _adapter(cast(Hashable, shape)).validate_json(text, strict=True, extra="forbid")
    except ValidationError as error:
        raise refused(source, [*problems, *map(_in_plain_words, error.errors())]) from None
    if problems:
        raise refused(source, problems)
    return result


def to_json(content: Mapping[str, Any], version: int) -> str:
    return json.dumps({"version": version, **content}, indent=2, ensure_ascii=False) + "\n"


def refused(source: str, problems: Sequence[Problem], most: int = 20) -> BadInput:
    lines = [f"{_place_text(place)}: {text}." if place else f"{text}." for place, text in problems[:most]]
    if len(problems) == 1:
        return BadInput(f"Cannot read {source}: {lines[0]}")
    if hidden := len(problems) - len(lines):
        lines.append(f"... and {hidden:,} more.")
    return BadInput("\n  ".join([f"Cannot read {source}. It has {counted(len(problems), 'problem')}:", *lines]))


def shown(value: Any) -> str:
    """A value as a file would spell it, cut short."""
    if isinstance(value, Mapping | list | tuple):
        return "an object" if isinstance(value, Mapping) else "a list"
    text = json.dumps(value, ensure_ascii=False, default=repr).encode(errors="backslashreplace").decode()
    return text if len(text) <= _MOST_SHOWN_CHARACTERS else f"{text[:_MOST_SHOWN_CHARACTERS]}..."


class _Object(dict[str, Any]):
    """Remembers the keys that it was given twice, since the parser cannot say where it is."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        counts = Counter(key for key, _ in pairs) if len(pairs) > len(self) else {}
        self.repeated = [key for key, count in counts.items() if count > 1]


def _number(text: str) -> float:
    """JSON has one kind of number, so 8e6 and 1.0 are whole."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def parse_json(path: Path, source: str, keeps_floats: bool = False) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_JSON_BYTES + 1)
    except OSError as error:
        raise refused(source, [((), str(error.strerror).lower())]) from None
    except ValueError as error:  # a path that no file can have
        raise refused(source, [((), str(error))]) from None
    return parse_json_bytes(data, source, keeps_floats)


def parse_json_bytes(data: bytes, source: str, keeps_floats: bool = False, too_deep: Exception | None = None) -> Any:
    """With `keeps_floats`, 1.0 stays a float. `too_deep` is for a format with a limit of its own on nesting."""
    try:
        if len(data) <= MAX_JSON_BYTES:
            return json.loads(data, object_pairs_hook=_Object, parse_float=float if keeps_floats else _number)
        problem = f"it is over the limit of {MAX_JSON_BYTES >> 20} MiB"
    except json.JSONDecodeError as error:
        rest = error.doc[error.pos : error.pos + 20].splitlines()
        cause = f"{error.msg.removesuffix(' at')} at {repr(rest[0]) if rest else 'the end'}"
        problem = f"line {error.lineno}, column {error.colno} is not valid JSON: {cause}"
        problem = problem if error.doc.strip() else "it is empty"
    except UnicodeDecodeError:
        problem = "it is not text in UTF-8 or UTF-16"
    except RecursionError:
        if too_deep is not None:
            raise too_deep from None
        problem = _TOO_DEEP
    except ValueError as error:  # a number of thousands of digits
        problem = str(error).partition(";")[0]
    raise refused(source, [((), problem)])


def structural_problems(document: Mapping[str, Any], source: str) -> Iterator[Problem]:
    pending: list[tuple[Place, Any]] = [((), document)]
    while pending:
        place, container = pending.pop()
        if len(place) >= MAX_JSON_NESTING:
            raise refused(source, [((), _TOO_DEEP)])
        if isinstance(container, _Object):
            yield from (((*place, key), "this key is given twice") for key in container.repeated)
        items = container.items() if isinstance(container, Mapping) else enumerate(container)
        pending += [((*place, key), item) for key, item in items if isinstance(item, Mapping | list | tuple)]


@cache
def _adapter(shape: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(shape)


def _in_plain_words(error: Mapping[str, Any]) -> Problem:
    place = [step for step in error["loc"] if step != "[key]"]
    match error["type"]:
        case "missing":
            return place, "it is missing"
        case "unexpected_keyword_argument" | "extra_forbidden":
            return place, "there is no such key"
        case "value_error":
            return place, str(error["ctx"]["error"])
        case "enum" | "literal_error":
            return place, f"expected {error['ctx']['expected']}, but found {shown(error['input'])}"
        case kind if kind in _EXPECTED:
            return place, f"expected {_EXPECTED[kind]}, but found {shown(error['input'])}"
        case "json_invalid":  # the one thing that Python's parser lets through
            return place, "a string holds half of a character, such as \\ud800"
    return place, error["msg"]


def _place_text(place: Place) -> str:
    """Such as `ops.Conv.dtypes[1]` or `nodes["head/MatMul"]`."""
    steps = (f".{x}" if isinstance(x, str) and re.fullmatch(r"\w{1,60}", x) else f"[{shown(x)}]" for x in place)
    return "".join(steps).removeprefix(".")
