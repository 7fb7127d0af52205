"""Reads drawings as a person would."""

from xml.etree import ElementTree


def parts(svg, kind="node"):
    """The lines of text of each node, cluster or edge, by the first line of its tooltip."""
    groups = [g for g in ElementTree.fromstring(svg).iterfind(".//{*}g") if kind in g.get("class", "").split()]
    return {
        (g.findtext("{*}title") or "").partition("\n")[0]: [text.text for text in g.iterfind(".//{*}text")]
        for g in groups
    }
