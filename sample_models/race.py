"""An account with control edges missing: two deposits that nothing orders, and an audit that may miss one."""

from sample_models.graphdef_writer import FLOAT, Writer

SIGNATURES = {"close_day": {"total": "total", "audit": "audit"}}


def build() -> bytes:
    net = Writer()
    balance = net.variable("balance", 0)
    opened = net.node("open", "AssignVariableOp", balance, net.constant("one", 1), dtype=FLOAT)
    small, large = (
        net.node(
            f"deposit_{x}", "AssignAddVariableOp", balance, net.constant(f"amount_{x}", x), f"^{opened}", dtype=FLOAT
        )
        for x in (10, 100)
    )
    net.read("audit", balance, f"^{small}")
    net.read("total", balance, f"^{small}", f"^{large}")
    return net.finish()
