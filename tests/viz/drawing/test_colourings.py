import pytest

from compiler.ir.lowered import Device
from tests.support.drawn_models import chain, compiled
from viz.drawing.colourings import by_time
from viz.drawing.moment import Moment
from viz.drawing.palette import HEAT, backend_tone
from viz.drawing.scene import Scene
from viz.drawing.subject import Subject


def test_backends_differ_in_colour_whatever_their_names():
    names = ["onnxruntime", "numpy", "openvino", "npu", "runtime", "dsp", "tpu", "gpu", "加速器", "fpga"]
    devices = dict.fromkeys(names, Device())
    tones = {name: backend_tone(name, devices) for name in names}
    assert len({tone.line for tone in tones.values()}) == len(names)
    assert tones == {name: backend_tone(name, dict(reversed(devices.items()))) for name in names}


@pytest.fixture(scope="module")
def pairs():
    """Subgraph 0 has the nodes a and b, and 1 has c and d."""
    graph = compiled(chain("abcd"), max_sequence_nodes=2).stage(-1).graph
    return graph, {node.name: node for node in graph.nodes.values()}


def test_a_subgraphs_time_is_never_shared_out_among_its_nodes(pairs):
    graph, nodes = pairs
    colouring = by_time(graph, {nodes["a"].id: 0.000_5, nodes["b"].id: 0.019}, {0: 0.02, 1: 0.08})
    captions = [colouring.caption([nodes[name] for name in names]) for names in ("a", "ab", "c", "cd", "bcd", "abc")]
    assert captions == ["500 µs", "20 ms", "", "80 ms", "99 ms", ""]
    subject = Subject(Moment(graph, graph))
    scene = Scene(subject, subject.tree(), {"sg0", "sg1"}, colouring)
    assert [box.backdrop and box.backdrop.fill for box in scene.clusters] == [None, HEAT[-1][0]]
    labels = ["under 1.0 ms (1%)", "from 10 ms (10%)", "from 30 ms (30%)", "onnxruntime"]
    assert [tone.label for tone in scene.legend] == [*labels, "timed only with its subgraph"]


def test_what_did_not_run_has_no_time(pairs):
    graph, nodes = pairs
    assert by_time(graph, {}, {0: 0.02}).tone_of(nodes["c"]).label == "not timed"
