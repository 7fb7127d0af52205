import pytest

from compiler.passes.fuse import fuse
from tests.support.rewrites import assert_declines, assert_gives_ops, assert_rewrites, graph_text, ints, weight

X = "%x: f32[1,2,5,5]"
KERNEL = f"%w = {weight(2, 2, 3, 3)}"
SPATIAL = (0, 0, 1, 0, 0, 0, 0, 1)
CONV = "Conv(%padded, %w)"


def padded(reader, pads=SPATIAL, fill=0.0, attrs="", source="Tanh"):
    lines = [f"%a = {source}(%x)", f"%p = {ints(*pads)}", f"%v = const f32[] [{fill}]"]
    return graph_text(X, *lines, f"%padded = Pad(%a, %p, %v) {attrs}", KERNEL, f"%y = {reader}")


def pool(op, attrs=""):
    return f"{op}(%padded) {{kernel_shape=[3, 3]{attrs and ', '}{attrs}}}"


def test_the_pads_add_up_in_the_order_of_the_axes():
    lines = [f"%p = {ints(1, 2, 3, 4)}", f"%axes = {ints(-1, 2)}", "%padded = Pad(%x, %p, none, %axes)", KERNEL]
    before = graph_text(X, *lines, f"%y = {CONV} {{pads=[0, 0, 1, 1]}}")
    assert_rewrites(fuse, before, graph_text(X, KERNEL, "%y = Conv(%x, %w) {pads=[2, 1, 5, 4]}"))


@pytest.mark.parametrize(
    ("graph", "ops"),
    [
        (padded(f'{CONV} {{auto_pad="VALID"}}'), "Tanh Conv"),
        (padded(pool("AveragePool")), "Tanh AveragePool"),
        (padded(pool("AveragePool", "count_include_pad=1, pads=[1, 1, 1, 1]")), "Tanh AveragePool"),
        (padded(pool("MaxPool"), fill="-inf"), "Tanh MaxPool"),
        (padded(pool("MaxPool", "strides=[2, 2]"), source="Relu"), "Relu MaxPool"),
    ],
)
def test_fuses(graph, ops):
    assert_gives_ops(fuse, graph, ops)


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        (padded(CONV, fill=1e-9), "pads with 1e-09, and Conv"),
        (padded(CONV, attrs='{mode="reflect"}'), "the mode 'reflect'"),
        (padded(f'{CONV} {{auto_pad="SAME_UPPER"}}'), "works out its own padding"),
        (padded(CONV, pads=(1, 0, 0, 0, 0, 0, 0, 0)), "the batch or the channels"),
        (padded(CONV, pads=(0, 0, -1, 0, 0, 0, 0, 0)), "crops"),
        (graph_text(f"{X}, %p: i64[8]", "%padded = Pad(%x, %p)", KERNEL, f"%y = {CONV}"), "not known before a run"),
        (padded(pool("AveragePool"), fill=1.0), "pads with 1, and AveragePool"),
        (padded(pool("AveragePool", "pads=[1, 1, 1, 1]")), "not those of its own padding"),
        (padded(pool("AveragePool", "ceil_mode=1")), "ceil_mode or dilations"),
        (padded(pool("AveragePool"), pads=(0, 0, 3, 0, 0, 0, 0, 0)), "nothing but padding"),
        (padded(pool("MaxPool")), "could be the maximum"),
        (padded(pool("MaxPool"), fill=0.5, source="Relu"), "could be the maximum"),
        (padded(pool("MaxPool"), fill="-inf").replace("%y =", "%y, %places ="), "the indices"),
    ],
)
def test_declines(graph, reason):
    assert_declines(fuse, graph, reason)
