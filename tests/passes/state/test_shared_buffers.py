import pytest
import tensorflow.compat.v1 as tf

import passlens


def waits_for_the_write(v, write):
    with tf.control_dependencies([write(v)]):
        return tf.add(v, 0.5, name="y")


def also_read_before_it(v, write):
    with tf.control_dependencies([doubled := v * 2]):
        written = write(v)
    with tf.control_dependencies([written]):
        return tf.add(doubled, v, name="y")


def copied_after_it(v, write):
    with tf.control_dependencies([write(v)]):
        return tf.multiply(tf.identity(v), 3, name="y")


@pytest.mark.parametrize("use", [waits_for_the_write, also_read_before_it, copied_after_it])
@pytest.mark.parametrize("write", [lambda v: tf.assign_add(v, 1.0), lambda v: tf.assign(v, 7.0)], ids=["add", "assign"])
def test_an_op_that_waits_for_a_write_sees_it_as_in_tensorflow(use, write):
    with tf.Graph().as_default() as graph, tf.Session() as session:
        y = use(tf.Variable(2.0, use_resource=False, name="v"), write)
        session.run(tf.global_variables_initializer())
        want = [session.run(y) for _ in range(3)]
    compilation = passlens.load(graph.as_graph_def()).compile(fetch=[y.name])
    compilation.initialize(["init"])
    assert compilation.variable_states.hazards == []
    assert [compilation.run().outputs[y.name] for _ in range(3)] == want


def test_a_use_that_nothing_orders_is_still_a_race():
    with tf.Graph().as_default() as graph:
        v = tf.Variable(2.0, use_resource=False, name="v")
        tf.add(v, 0.5, name="y"), tf.assign_add(v, 1.0, name="write"), tf.global_variables_initializer()
    compilation = passlens.load(graph.as_graph_def()).compile(fetch=["y"], targets=["write"])
    compilation.initialize(["init"])
    assert [sorted(node.name for node in x.nodes) for x in compilation.variable_states.hazards] == [["v/read", "write"]]


def test_a_node_without_outputs_can_be_fetched_as_in_a_session():
    model = passlens.load_sample("counter")
    assert model.compile(fetch=["increment/add"]).run().outputs == {}
    assert model.variables["count"] == 1
