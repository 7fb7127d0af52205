"""Dot text to SVG or PNG."""

from threading import Event
from xml.etree import ElementTree

from compiler import worker
from compiler.errors import CompilerBug, Unsupported
from viz.recent import Recent

ENGINE = "viz.drawing.engine"
_SVG, _XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"
ElementTree.register_namespace("", _SVG)
_laid_out: Recent["str | SlowLayout"] = Recent.shared(64)


class SlowLayout(Unsupported):
    """It was ended."""


def to_svg(dot: str, seconds: float, cancel: Event | None = None) -> str:
    def attempt() -> str | SlowLayout:
        try:
            return _svg(dot, seconds, cancel)
        except SlowLayout as error:  # kept too, or each request for it would wait anew
            return error.with_traceback(None)

    if isinstance(found := _laid_out.get((dot, seconds), attempt), SlowLayout):
        raise SlowLayout(str(found))
    return found


def _svg(dot: str, seconds: float, cancel: Event | None) -> str:
    root = ElementTree.fromstring(_lay_out("svg", dot, seconds, cancel))
    # Graphviz titles each part with its id, and wraps it in a link for its tooltip. One <title> serves people better.
    for part in list(root.iter(f"{{{_SVG}}}g")):
        if (title := part.find(f"{{{_SVG}}}title")) is None:
            continue
        title.text = ""
        for wrapper in list(part):
            if (link := wrapper.find(f"{{{_SVG}}}a")) is not None:
                title.text = link.get(f"{{{_XLINK}}}title", "")
                place = list(part).index(wrapper)
                part[place : place + 1] = list(link)
    _raise_titles(root)
    return ElementTree.tostring(root, "unicode")


def _raise_titles(root: ElementTree.Element) -> None:
    """Graphviz routes edges through the titles of clusters. So each is painted again on top, with a rim."""
    titles = root.findall(".//{*}g[@class]/{*}text/..")
    texts = [text for x in titles if "cluster" in x.attrib["class"].split() for text in x.iterfind("{*}text")]
    if texts:
        rim = {"stroke": "#fbfbfc", "stroke-width": "3", "stroke-linejoin": "round", "paint-order": "stroke"}
        layer = ElementTree.SubElement(root[0], f"{{{_SVG}}}g", rim | {"pointer-events": "none"})
        for number, text in enumerate(texts):
            text.set("id", f"title_{number}")
            ElementTree.SubElement(layer, f"{{{_SVG}}}use", href=f"#title_{number}")


def to_png(dot: str, seconds: float) -> bytes:
    return _lay_out("png", dot, seconds)


def _lay_out(format_: str, dot: str, seconds: float, cancel: Event | None = None) -> bytes:
    try:
        return worker.call(f"{ENGINE}:{format_}", dot.encode(), seconds, cancel)
    except TimeoutError:
        raise SlowLayout(f"The layout took over {seconds:g} s, and was ended. Draw fewer boxes at once.") from None
    except worker.WorkerFailed as error:
        raise CompilerBug(f"Graphviz could not lay out the drawing: {error}.") from None
