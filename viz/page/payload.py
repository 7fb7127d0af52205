"""What the canvas is sent: the SVG of a sight, and where to look."""

import hashlib
from typing import Any

from compiler.ir.node import ABSENT
from viz.drawing.layout import SlowLayout, to_svg
from viz.drawing.scopes import subgraph_key
from viz.page.debugging.marks import debug_marks
from viz.page.identity import id_in
from viz.page.sight import Sight

LAYOUT_SECONDS = 5


def drawing(sight: Sight, drawn: str | None) -> dict[str, Any]:
    """What assets/canvas.js shows. The SVG is left out if the canvas has it, as the digest `drawn` tells."""
    view, scene, dumped = sight.view, sight.scene, sight.dumped
    digest = hashlib.sha256(sight.dot.encode()).hexdigest()
    selected = [key for key in view.select if id_in(key, "n") is None]
    selected += [f"n{x.id}" if dumped else scene.box_of.get(sight.drawn_as(x).id, "") for x in sight.selected]
    changed = [scene.box_of.get(sight.drawn_as(node).id, "") for node in sight.changed]
    changed += map(subgraph_key, sight.moment.subgraph_marks if sight.rewrite else ())
    accessing = [key for key, box in scene.boxes.items() if box.highlighted]
    faulty = [sight.stopped_at] if sight.stopped_at and sight.step == sight.log.last else sight.last_run.faulty
    payload = {
        "digest": digest,
        "stage": sight.stage.index,
        "rewrite": sight.rewrite,
        # When this changes, the drawing has nothing in common with the last, and the canvas starts afresh.
        "subject": [view.file, sight.body, view.focus, view.focus and view.radius, dumped and view.dump],
        "selected": selected,
        # The nodes of a rewrite that only sets types have no mark to stand out by.
        "current": [] if sight.moment.marks else changed,
        "aim": {"selection": [*selected, *_near_value(sight)], "change": changed, "variable": accessing}.get(
            view.aim, []
        ),
        "anchor": view.aim,
        "isPipeline": sight.is_pipeline,
        "start": _first_input(sight),
        "faulty": [scene.box_of.get(node.id, "") for node in faulty],
        # After a step or a run, the canvas sees to it that one of these is in sight.
        "news": [] if dumped else scene.news,
        "outcomes": [] if dumped else scene.outcomes,
        "run": view.run if sight.last_run.record else "",
        # Of a pipeline: the step of its reading, the ends of that event, and the operator that failed there.
        "step": sight.step,
        "event": scene.event_keys,
        "stopped": [scene.box_of.get(node.id, "") for node in faulty if sight.is_pipeline],
        "debug": debug_marks(sight),
    }
    if not dumped and not scene.boxes:
        return payload | {"digest": "", "problem": "This graph is empty: it runs no node and returns nothing."}
    try:
        return payload if digest == drawn else payload | {"svg": to_svg(sight.dot, LAYOUT_SECONDS)}
    except SlowLayout as error:
        if sight.coarsen():
            return drawing(sight, drawn)
        return payload | {"digest": "", "problem": f"{error} Search for a node, and press N to focus on it."}


def _first_input(sight: Sight) -> str:
    """Where the first view of a wide drawing begins. In a TensorFlow file, an input is a node."""
    value = next(iter(sight.compilation.entry.feeds.values()), ABSENT)
    producer = sight.moment.after.producer(value)
    return sight.scene.box_of.get(producer.id, "") if producer else f"v{value}"


def _near_value(sight: Sight) -> list[str]:
    """A weight has no box of its own, so the canvas goes to a node that reads it."""
    values = [value for key in sight.view.select if (value := id_in(key, "v")) is not None]
    users = [user for value in values for user in sight.moment.after.users(value)[:1]]
    return [sight.scene.box_of.get(user.id, "") for user in users]
