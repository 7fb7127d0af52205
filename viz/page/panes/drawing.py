"""What assets/linked.js shows in the two panes."""

from collections.abc import Sequence
from typing import Any

from compiler.ir.node import Node
from viz.page.panes.other import OtherPane
from viz.page.panes.pairing import OTHER
from viz.page.payload import drawing
from viz.page.sight import Sight


def drawings(sight: Sight, drawn: Sequence[str] | None) -> dict[str, Any]:
    """`drawn` has the digests of the drawings that the panes have."""
    own, theirs = drawn or (None, None)
    main = drawing(sight, own)
    if sight.pairing is None:
        return main
    pane = OtherPane(sight)
    other = drawing(pane.sight, theirs) | {"links": pane.links, "isPane": True}
    other["anchor"] = sight.view.aim.removeprefix(OTHER) if sight.view.aim.startswith(OTHER) else ""
    # Where there is no counterpart, the nodes that do the same work glow.
    other["current"] = _boxes(pane.sight, pane.related)
    kin = [x for node in pane.chosen for x in pane.kin(node, of_main=False)]
    main["selected"] = [key for key in main["selected"] if not key.startswith(OTHER)]
    main["aim"] = [key for key in main["aim"] if not key.startswith(OTHER)]
    main["current"] = _boxes(sight, kin)
    return main | {"other": other, "isPane": True, "subject": [*main["subject"], "pane"]}


def _boxes(sight: Sight, nodes: Sequence[Node]) -> list[str]:
    return [sight.scene.box_of.get(sight.drawn_as(node).id, "") for node in nodes]
