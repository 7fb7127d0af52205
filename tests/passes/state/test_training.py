"""Whole training steps, as TensorFlow 1 and Keras build them, give TensorFlow's losses and weights."""

import keras
import numpy as np
import pytest

import passlens
from tests.support.stateful_runs import Step, assert_same_story, v1
from tests.support.tensorflow_cases import BACKENDS, floats, ints, tf

RUNS, BATCH = 4, 6
LABELS = ints(BATCH, low=0, high=2)
DATA = {"dense": floats(BATCH, 5), "conv": floats(BATCH, 8, 8, 2), "embedding": ints(BATCH, 4, low=0, high=6)}


def assert_close(got, want):
    """Adam divides by the gradient's size, so rounding in a tiny gradient shows in the weights."""
    assert (got.dtype, got.shape) == (np.asarray(want).dtype, np.shape(want))
    np.testing.assert_allclose(got, want, rtol=1e-3, atol=2e-5)


def logits_v1(kind, x, resource):
    def weight(name, *shape):
        return v1.Variable(floats(*shape, low=-0.5, high=0.5), name=name, use_resource=resource)

    if kind == "conv":
        x = tf.nn.conv2d(x, weight("filter", 3, 3, 2, 4), 1, "SAME")
        x = v1.nn.fused_batch_norm(x, weight("scale", 4) + 1, weight("offset", 4))[0]
        x = tf.nn.max_pool(tf.nn.relu(x), 2, 2, "VALID")
        x = tf.nn.depthwise_conv2d(x, weight("depthwise", 2, 2, 4, 1), [1] * 4, "VALID")
        x = tf.reshape(tf.nn.avg_pool(x, 2, 2, "SAME"), [-1, 16])
    elif kind == "embedding":
        rows = tf.nn.embedding_lookup(weight("embedding", 9, 4), x)
        x = tf.concat([tf.reduce_mean(rows, 1), rows[:, 0]], 1)
    x = tf.tanh(tf.nn.bias_add(x @ weight("hidden", x.shape[1], 7), weight("bias", 7)))
    return x @ weight("head", 7, 3)


OPTIMIZERS_V1 = {
    "sgd": lambda: v1.train.GradientDescentOptimizer(0.1),
    "momentum": lambda: v1.train.MomentumOptimizer(0.05, 0.9, use_nesterov=True),
    "adam": lambda: v1.train.AdamOptimizer(0.02, epsilon=1e-4),
}


@pytest.mark.parametrize("optimizer", OPTIMIZERS_V1)
@pytest.mark.parametrize(
    ("kind", "resource"), [("dense", False), ("conv", True), ("embedding", True), ("embedding", False)]
)
def test_a_session_trains(kind, resource, optimizer):
    def build():
        x = v1.placeholder(DATA[kind].dtype, [None, *DATA[kind].shape[1:]], "x")
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
            v1.placeholder("int32", [None], "y"), logits_v1(kind, x, resource)
        )
        step = v1.Variable(np.int64(0), trainable=False, use_resource=resource)
        OPTIMIZERS_V1[optimizer]().minimize(tf.reduce_mean(losses, name="loss"), step, name="train")
        v1.global_variables_initializer()

    train = Step(["loss"], ["train"], {"x": DATA[kind], "y": LABELS})
    story = assert_same_story(build, [Step(targets=["init"]), *[train] * RUNS], [{"stage": -1}], assert_close)
    assert story[-1][0]["loss"] < story[1][0]["loss"]


def keras_model(kind):
    layers = keras.layers
    front = {
        "dense": lambda: [layers.Dense(8, "relu"), layers.LayerNormalization()],
        "conv": lambda: [
            layers.Conv2D(4, 3, padding="same", use_bias=False),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.MaxPool2D(),
            layers.Flatten(),
        ],
        "embedding": lambda: [layers.Embedding(9, 4), layers.GlobalAveragePooling1D()],
    }
    keras.utils.set_random_seed(0)
    return keras.Sequential(
        [keras.Input(DATA[kind].shape[1:], dtype=DATA[kind].dtype), *front[kind](), layers.Dense(3)]
    )


OPTIMIZERS = {
    "sgd": lambda: keras.optimizers.SGD(0.1),
    "momentum": lambda: keras.optimizers.SGD(0.02, momentum=0.9),
    "adam": lambda: keras.optimizers.Adam(0.02, epsilon=1e-4),
}


@pytest.mark.parametrize(
    ("kind", "optimizer"),
    [("dense", "sgd"), ("conv", "momentum"), ("conv", "adam"), *(("embedding", x) for x in OPTIMIZERS)],
)
def test_a_saved_keras_step_trains(kind, optimizer, tmp_path):
    network, optimizer = keras_model(kind), OPTIMIZERS[optimizer]()
    optimizer.build(network.trainable_variables)
    x = tf.TensorSpec([None, *DATA[kind].shape[1:]], DATA[kind].dtype, "x")

    @tf.function(input_signature=[x, tf.TensorSpec([None], "int32", "y")], autograph=False)
    def train(x, y):
        with tf.GradientTape() as tape:
            loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)(y, network(x, training=True))
        optimizer.apply(tape.gradient(loss, network.trainable_variables), network.trainable_variables)
        return {"loss": loss}

    module = tf.Module()
    module.state = [variable.value for variable in (*network.variables, *optimizer.variables)]
    serve = tf.function(lambda x: {"logits": network(x)}, input_signature=[x], autograph=False)
    weights = tf.function(
        lambda: {str(i): x + 0 for i, x in enumerate(module.state)}, input_signature=[], autograph=False
    )
    tf.saved_model.save(module, str(tmp_path), {"train": train, "serve": serve, "weights": weights})
    feeds = {"x": DATA[kind], "y": LABELS}
    losses = [train(**feeds)["loss"].numpy() for _ in range(RUNS)]
    assert losses[-1] < losses[0]
    model = passlens.load(tmp_path)
    training = model.compile(signature="train")
    assert training.variable_states.hazards == []
    for backend in BACKENDS:
        model.variables.reset()
        assert_close(np.array([training.run(feeds, backend=backend).outputs["loss"] for _ in losses]), losses)
        served = model.compile(signature="serve").run({"x": DATA[kind]}, backend=backend)
        assert_close(served.outputs["logits"], serve(DATA[kind])["logits"])
        held = model.compile(signature="weights").run(backend=backend).outputs
        for name, want in weights().items():
            assert_close(held[name], want)
