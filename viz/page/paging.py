"""Lists that may be as long as the model, a page at a time."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from dash import html

from viz.page.view import View
from viz.page.widgets import Child, chip, does, rows

T = TypeVar("T")


class Page(Generic[T]):
    """`number` counts from 1. `turn` gives the action that leads to another number."""

    def __init__(self, items: Sequence[T], number: int, size: int, turn: Callable[[int], dict[str, Any]]) -> None:
        self._total, self._pages, self._turn = len(items), max(-(-len(items) // size), 1), turn
        self._number = min(max(number, 1), self._pages)
        # How many items lie on earlier pages.
        self.skipped = (self._number - 1) * size
        self.items = items[self.skipped : self.skipped + size]

    @staticmethod
    def of(view: View, name: str, items: Sequence[T], size: int = 0) -> "Page[T]":
        """The page that the user has turned this list to. `name` tells it from the others on screen."""
        numbers = dict(entry.split(" ", 1)[::-1] for entry in view.turned if " " in entry)
        number = int(numbers[name]) if numbers.get(name, "").isdecimal() else 1
        return Page(items, number, size or view.rows, lambda to: does("turn_page", name=name, value=to))

    def pager(self, what: str = "rows") -> Child:
        if self._pages == 1:
            return None
        earlier, later = (
            chip(arrow, self._turn((self._number - 1 + move) % self._pages + 1), title=f"{title} {what}")
            for arrow, move, title in (("‹", -1, "Earlier"), ("›", 1, "Later"))
        )
        span = f"{self.skipped + 1:,} to {self.skipped + len(self.items):,} of {self._total:,}"
        return html.Div([earlier, html.Span(span), later], className="pager")

    def around(self, lines: Sequence[Child]) -> Child:
        """With its arrows above, so that they stay under the mouse."""
        return rows(lines) if self._pages == 1 else html.Div([self.pager(), rows(lines)], className="paged")


def paged(view: View, name: str, items: Sequence[T], line: Callable[[T], Child], size: int = 0) -> Child:
    page = Page.of(view, name, items, size)
    return page.around([line(item) for item in page.items])
