"""One variable, with a signature to add to it, one to read it and one to clear it."""

from sample_models.graphdef_writer import FLOAT, Writer

SIGNATURES = {
    "increment": {"before": "increment/before", "after": "increment/after"},
    "get": {"count": "get"},
    "clear": {"count": "clear/after"},
}


def build() -> bytes:
    net = Writer()
    count = net.variable("count", 0)
    before = net.read("increment/before", count)
    one = net.constant("increment/one", 1)
    added = net.node("increment/add", "AssignAddVariableOp", count, one, f"^{before}", dtype=FLOAT)
    net.read("increment/after", count, f"^{added}")
    net.read("get", count)
    cleared = net.node("clear/assign", "AssignVariableOp", count, net.constant("clear/zero", 0), dtype=FLOAT)
    net.read("clear/after", count, f"^{cleared}")
    return net.finish()
