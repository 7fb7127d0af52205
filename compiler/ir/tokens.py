"""Splits one line of the IR's text form into tokens."""

import json
import re
from collections.abc import Callable
from typing import TypeVar

from compiler.errors import BadInput

T = TypeVar("T")

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|-?[\w./·]+(?:(?::+|[-+@])[\w./·]+)*|#.*|\S')
_WORD = re.compile(r"-?[\w./]")


class Tokens:
    def __init__(self, text: str, line: int = 1) -> None:
        self.line = line
        self._left = [token for token in reversed(_TOKEN.findall(text)) if not token.startswith("#")]

    def peek(self, ahead: int = 0) -> str:
        """The next token, or "" at the end of the line."""
        return self._left[-1 - ahead] if ahead < len(self._left) else ""

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        if found:
            self._left.pop()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(repr(token))

    def finish(self) -> None:
        if self._left:
            raise self.expected("the end of the line")

    def name(self) -> str:
        """A bare word, or any text in double quotes."""
        if self.peek().startswith('"'):
            return self.convert(json.loads, "text in quotes")
        if not _WORD.match(self.peek()):
            raise self.expected("a name")
        return self._left.pop()

    def convert(self, read: Callable[[str], T], what: str) -> T:
        try:
            value = read(self.peek())
        except ValueError:
            raise self.expected(what) from None
        self._left.pop()
        return value

    def separated(self, read: Callable[[], T]) -> list[T]:
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def bracketed(self, opener: str, read: Callable[[], T], closer: str) -> list[T]:
        self.expect(opener)
        items = [] if self.peek() == closer else self.separated(read)
        self.expect(closer)
        return items

    def expected(self, what: str) -> BadInput:
        return self.error(f"expected {what}, but found {repr(self.peek()[:40]) if self._left else 'nothing'}")

    def error(self, problem: str) -> BadInput:
        return BadInput(f"Line {self.line}: {problem}.")
