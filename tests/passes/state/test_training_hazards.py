"""Training steps as TensorFlow builds them have no false hazard, and their true races are found."""

import numpy as np
import pytest

import passlens
from tests.support.state_graphs import both_kinds, hazards_of
from tests.support.tensorflow_cases import tf

v1 = tf.compat.v1
OPTIMIZERS = {
    "descent": v1.train.GradientDescentOptimizer,
    "momentum": lambda rate: v1.train.MomentumOptimizer(rate, 0.9),
    "adam": v1.train.AdamOptimizer,
}


def initialized(graph, **entry):
    compilation = passlens.load(graph.as_graph_def()).compile(**entry)
    compilation.initialize(["init"], backend="numpy")
    return compilation


def training_graph(reference, optimizer):
    """Two layers with a batch norm between them, and a rate that falls with the global step."""

    def variable(name, value, **options):
        return v1.Variable(value, name=name, use_resource=not reference, **options)

    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [4, 3], "x")
        hidden = x @ variable("w1", np.eye(3, 2, dtype=np.float32)) + variable("b1", [0.0, 0.0])
        mean, variance = tf.nn.moments(hidden, [0])
        moving = variable("moving_mean", [0.0, 0.0], trainable=False)
        update = v1.assign_sub(moving, (moving - mean) * 0.1)
        hidden = tf.nn.relu(tf.nn.batch_normalization(hidden, mean, variance, None, variable("scale", [1.0, 1.0]), 0.1))
        loss = tf.reduce_mean(tf.square(hidden @ variable("w2", [[1.0], [2.0]]) - 1), name="loss")
        step = variable("global_step", np.int64(0), trainable=False)
        rate = 0.1 / (1 + tf.cast(step, tf.float32))
        with tf.control_dependencies([update]):
            tf.group(OPTIMIZERS[optimizer](rate).minimize(loss, step), name="train")
        v1.global_variables_initializer()
    return graph


@both_kinds
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_tensorflow_1_step(reference, optimizer):
    compilation = initialized(training_graph(reference, optimizer), fetch=["loss"], targets=["train"])
    states = compilation.variable_states
    assert (hazards_of(compilation), states.inconclusive) == ([], {})
    assert {"w1", "moving_mean", "global_step"} < states.variables.keys()
    assert {state.counter for state in states.after().values()} == {2}


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam"])
def test_a_keras_step(optimizer):
    keras = tf.keras
    model = keras.Sequential([keras.Input([3]), keras.layers.Dense(2), keras.layers.BatchNormalization()])
    update = (
        keras.optimizers.Adam() if optimizer == "adam" else keras.optimizers.SGD(momentum=0.9 * (optimizer != "sgd"))
    )
    update.build(model.trainable_variables)

    @tf.function(autograph=False)
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x, training=True)))
        update.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    concrete = step.get_concrete_function(tf.TensorSpec([4, 3]))
    by_handle = {id(x.handle): x for x in concrete.variables}
    with tf.Graph().as_default() as graph:
        copies = [v1.Variable(np.zeros(x.shape, x.dtype.name), use_resource=True) for x in by_handle.values()]
        handles = dict(zip(by_handle, (copy.handle for copy in copies), strict=True))
        concrete.add_to_graph(graph)
        arguments = [tf.ones([4, 3]), *(handles[id(x)] for x in concrete.captured_inputs)]
        tf.raw_ops.StatefulPartitionedCall(args=arguments, Tout=[tf.float32], f=concrete, name="step")
        v1.global_variables_initializer()
    compilation = initialized(graph, fetch=["step"])
    states = compilation.variable_states
    assert (hazards_of(compilation), states.inconclusive) == ([], {})
    assert sum(state.counter == 2 for state in states.after().values()) >= 7


def test_a_read_and_two_writes_without_control_edges_race():
    with tf.Graph().as_default() as graph:
        level = v1.Variable(1.0, use_resource=True, name="level")
        tf.raw_ops.AssignVariableOp(resource=level.handle, value=10.0, name="ten")
        tf.raw_ops.AssignVariableOp(resource=level.handle, value=20.0, name="twenty")
        tf.add(level, 0.5, name="seen")
        v1.global_variables_initializer()
    compilation = initialized(graph, fetch=["seen"], targets=["ten", "twenty"])
    assert hazards_of(compilation) == [
        ("read against write", "level", "seen/ReadVariableOp", "ten"),
        ("read against write", "level", "seen/ReadVariableOp", "twenty"),
        ("write against write", "level", "ten", "twenty"),
    ]
    assert compilation.run({}).outputs["seen"] == 1.5
    assert compilation.variables["level"] == 10


@both_kinds
def test_a_weight_that_is_fetched_beside_its_update_races(reference):
    with tf.Graph().as_default() as graph:
        weight = v1.Variable(1.0, use_resource=not reference, name="w")
        v1.train.GradientDescentOptimizer(0.1).minimize(tf.add(weight, 3.0, name="loss"), name="train")
        v1.global_variables_initializer()
    # The gradient of a sum does not need the weight, so the update need not wait for the read.
    (hazard,) = initialized(graph, fetch=["loss"], targets=["train"]).variable_states.hazards
    assert (hazard.kind, hazard.variable) == ("read against write", "w")
