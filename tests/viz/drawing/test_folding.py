import passlens
from viz.drawing.moment import Moment
from viz.drawing.scene import Scene
from viz.drawing.scopes import open_within
from viz.drawing.subject import Subject


def chain(names, shared=False):
    b = passlens.Builder()
    x = value = b.input("x", "f32[2]")
    for name in names:
        value = b.op("Add", value, x if shared else value, name=name)
    return b.finish(y=value)


def subject_of(graph):
    return Subject(Moment(graph, graph))


def test_scopes_that_hold_one_thing_are_not_drawn():
    root = subject_of(chain(["/a/b/c/one", "/a/b/c/two", "/lone/node"])).tree()
    assert [(scope.label, scope.path) for scope in root.descendants()] == [("a/b/c", "a/b/c")]
    assert [node.name for node in root.nodes] == ["/lone/node"]


def test_layers_open_together_or_not_at_all():
    root = subject_of(chain([f"net/layer{i}/n{j}" for i in range(6) for j in range(5)])).tree()
    assert root.boxes(open_within(root, 29)) == 6
    assert root.boxes(open_within(root, 30)) == 30


def test_an_overview_is_never_one_closed_box():
    root = subject_of(chain([f"net/n{i}" for i in range(150)])).tree()
    assert root.boxes(open_within(root, 24, at_least=6)) == 150


def test_a_graph_without_scopes_folds_into_parts_that_lose_no_node():
    graph = chain([f"n{i}" for i in range(3000)])
    root = subject_of(graph).tree()
    assert max(scope.size for scope in (root, *root.descendants())) <= 200
    assert sorted(node.id for node in root.contents) == sorted(graph.nodes)
    assert root.boxes(open_within(root, 600)) <= 600


def test_parts_stay_the_same_when_nodes_go():
    b = passlens.Builder()
    value = b.input("x", "f32[2]")
    for _ in range(150):
        value = b.op("Identity", b.op("Sin", value))
    compilation = passlens.load(b.finish(y=value)).compile()
    cuts = {}
    first, last = (subject_of(compilation.stage(index).graph).tree(cuts) for index in (0, "remove_dead_code"))
    homes = [{node.id: scope.key for scope in root.children for node in scope.contents} for root in (first, last)]
    assert 140 < len(homes[1]) < len(homes[0])
    assert homes[1].items() <= homes[0].items()


def test_a_value_with_many_users_is_named_in_them_instead_of_drawn():
    subject = subject_of(chain([f"n{i}" for i in range(30)], shared=True))
    scene = Scene(subject, subject.tree(), set())
    source = next(box for box in scene.boxes.values() if box.title == "x")
    assert sum(edge.source == source.key for edge in scene.edges) == 2
    assert sum("← x" in box.lines for box in scene.boxes.values()) == 28
    assert source.lines == ["→ 28 not drawn"]


def test_the_long_edges_of_an_unrolled_network_are_thinned_and_the_short_ones_kept():
    b = passlens.Builder()
    steps = [b.input("x", "f32[2]")]
    for _ in range(90):
        steps.append(b.op("Sin", steps[-1]))
    value = steps[-1]
    for step in reversed(steps[:-1]):
        value = b.op("Add", value, step)
    subject = subject_of(b.finish(y=value))
    scene = Scene(subject, subject.tree(), set())
    named = sum(line.startswith("←") for box in scene.boxes.values() for line in box.lines)
    assert 30 < named < 85
    assert len(scene.edges) + named == 90 + 2 * 90 + 1


def test_a_box_that_holds_nearly_everything_is_opened():
    names = [*(f"n{i}" for i in range(8)), *(f"net/layer{i}/n{j}" for i in range(40) for j in range(3 + i % 2))]
    root = subject_of(chain(names)).tree()
    assert root.boxes(open_within(root, 24, at_least=6)) == 8 + 40
