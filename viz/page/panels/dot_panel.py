"""The dot text of what is on screen."""

from dash import html

from viz.page.sight import Sight
from viz.page.widgets import Child, button, does, heading, toolbar


def dot_panel(sight: Sight) -> list[Child]:
    return [
        heading("Dot", "The text that Graphviz lays out for what is on screen."),
        toolbar(button("Copy", does("copy", value=".dot-text")), button("Save", does("export", value="screen.dot"))),
        html.Pre(sight.dot, className="dot-text"),
    ]
