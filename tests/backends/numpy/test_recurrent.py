import numpy as np
import pytest

from tests.backends.numpy.one_node import assert_agrees, assert_same, floats, grid, ours, refused

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, WIDTH, HIDDEN = 5, 3, 4, 2


def inputs_of(op, direction, lengths=None):
    lanes, rows = 2 if direction == "bidirectional" else 1, GATES[op] * HIDDEN
    weights = floats(lanes, rows, WIDTH), floats(lanes, rows, HIDDEN), floats(lanes, 2 * rows)
    memory = [floats(lanes, BATCH, HIDDEN, seed=1), floats(lanes, 3 * HIDDEN)] if op == "LSTM" else []
    return [floats(STEPS, BATCH, WIDTH), *weights, lengths, floats(lanes, BATCH, HIDDEN), *memory]


def settings_of(op, direction):
    return {"hidden_size": HIDDEN, "direction": direction, "outputs": 3 if op == "LSTM" else 2}


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_directions_lengths_and_options(op, direction):
    own = {"RNN": {}, "GRU": {"linear_before_reset": [0, 1]}, "LSTM": {"input_forget": [0, 1]}}[op]
    for lengths in (None, np.int32([5, 2, 4]), np.int32([3, 0, 1])):
        for attrs in grid(clip=[None, 0.7], **own):
            assert_agrees(op, *inputs_of(op, direction, lengths), **settings_of(op, direction), **attrs)
    assert_agrees(op, *inputs_of(op, direction)[:3], **settings_of(op, direction))


def test_activations_take_their_parameters_in_order():
    assert_agrees(
        "LSTM",
        *inputs_of("LSTM", "bidirectional"),
        **settings_of("LSTM", "bidirectional"),
        activations=["HardSigmoid", "Relu", "LeakyRelu", "Sigmoid", "ScaledTanh", "Softsign"],
        activation_alpha=[0.3, 0.1, 1.5],
        activation_beta=[0.4, 0.7],
    )


@pytest.mark.parametrize("op", GATES)
def test_the_batch_first_layout_only_moves_axes(op):
    inputs, settings = inputs_of(op, "bidirectional", np.int32([5, 2, 4])), settings_of(op, "bidirectional")
    y, *states = ours(op, *inputs, **settings)
    moved = [x.swapaxes(0, 1) if position in (0, 5, 6) else x for position, x in enumerate(inputs)]
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    assert_same(ours(op, *moved, **settings, layout=1), expected)


def test_an_unknown_activation_is_refused():
    assert "'Swish'" in refused("RNN", *inputs_of("RNN", "forward"), activations=["Swish"])
