import pytest

from compiler.ir.verifier import FaultKind
from passlens import find_faults, parse_graph

BRANCHES = "\n body then_branch():\n return %x\n body else_branch():\n return %x"


def faults_of(lines, ahead=""):
    graph = parse_graph(f"{ahead}\ngraph(%x: f32[2], %c: bool[]):\n{lines}\nreturn %y")
    return [(x.kind, x.message, [graph.nodes[node].name for node in x.nodes]) for x in find_faults(graph)]


@pytest.mark.parametrize(
    ("lines", "kind", "message"),
    [
        ("%y = Neg(%y)", FaultKind.CYCLE, "These nodes form a cycle: 'y'."),
        ("%y = Neg(%x) after y", FaultKind.CYCLE, "These nodes form a cycle: 'y'."),
        ("%y = If(%c)" + BRANCHES.replace("%x", "%y"), FaultKind.CYCLE, "These nodes form a cycle: 'y'."),
        ("%y = Neg(%ghost)", FaultKind.DANGLING, "Neg 'y' reads 'ghost', which nothing produces."),
        ("%y = Neg(%x) after ghost", FaultKind.DANGLING, "has a control input that is no node of its graph"),
        ("%w = const f32[99] ...\n%y = Neg(%w)", FaultKind.MISSING_WEIGHTS, "the weight 'w', which has no data"),
        ("%y = Constant() {value=const f32[99] ...}", FaultKind.MISSING_WEIGHTS, "holds the tensor 'value'"),
        ("%y = Neg(%x) named a\n%y = Abs(%x)", FaultKind.STRUCTURE, "The value 'y' is defined 2 times."),
        ("%y = Neg(%x, %x)", FaultKind.SIGNATURE, "has 2 inputs, but takes at most 1"),
        ("%y, %z = Neg(%x)", FaultKind.SIGNATURE, "has 2 outputs, but takes at most 1"),
        ("%y = Add(none, %x)", FaultKind.SIGNATURE, "lacks the input 'A'"),
        ("%y = Sum(%x, none, %x)", FaultKind.SIGNATURE, "lacks the input 'data_0'"),
        ("%y = Concat(%x)", FaultKind.SIGNATURE, "lacks the attribute 'axis'"),
        ('%y = Concat(%x) {axis="0"}', FaultKind.SIGNATURE, "'axis' that is not of the type INT"),
        ("%y = Transpose(%x) {perm=0}", FaultKind.SIGNATURE, "'perm' that is not of the type INTS"),
        ('%y = Constant() {value_int="a"}', FaultKind.SIGNATURE, "'value_int' that is not of the type INT"),
        ("%y = ReduceSum(%x) {keepdims=2}", FaultKind.SIGNATURE, "keepdims=2, which must be 0 or 1"),
        ("%y = Neg(%x)\n body g():\n return %x", FaultKind.SIGNATURE, "takes no graph named 'g'"),
        (
            "%y = Loop(none, %c, %x)\n body body(%i, %go):\n return %go, %x",
            FaultKind.SIGNATURE,
            "gives 3 values to its body, which takes 2",
        ),
        (
            "%y = Loop(none, %c, %x)\n body body(%i, %go, %v):\n return %go",
            FaultKind.SIGNATURE,
            "needs 2 values from its body, which returns 1",
        ),
        ("%y = Scan(%x) {num_scan_inputs=2}\n body body(%v):\n return %v", FaultKind.SIGNATURE, "scan 2 of 1 input"),
    ],
)
def test_each_fault_is_named_and_marked(lines, kind, message):
    ((found_kind, found_message, marked),) = faults_of(lines)
    assert (found_kind, marked) == (kind, ["y"])
    assert message in found_message


def test_a_cycle_marks_only_its_own_nodes():
    ((_, _, marked),) = faults_of("%a = Add(%x, %b)\n%b = Neg(%a)\n%y = Neg(%b)")
    assert marked == ["a", "b"]


def test_a_value_of_a_nested_graph_is_not_visible_outside():
    lines = "%z = If(%c)\n body then_branch():\n %in = Neg(%x)\n return %in\n body else_branch():\n return %x\n"
    assert [kind for kind, _, _ in faults_of(lines + "%y = Neg(%in)")] == [FaultKind.STRUCTURE]


def test_a_call_must_fit_its_function():
    ((_, message, _),) = faults_of("%y = my::F(%x, %x) calls function=F", ahead="function F(%a):\n return %a")
    assert message == "F 'y' has 2 inputs, but takes at most 1."


@pytest.mark.parametrize(
    "lines",
    [
        "%y = Mystery(%x, none) {any=[1.5]}",
        "%y = tf::Merge(%x, %n)\n%n = tf::NextIteration(%y)",
        "%y = If(%c)" + BRANCHES,
    ],
)
def test_unknown_ops_back_edges_and_captures_are_sound(lines):
    assert faults_of(lines) == []
