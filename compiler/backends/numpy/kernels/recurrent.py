"""RNN, GRU and LSTM. They share one loop over directions and time, and differ in their cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from compiler.backends.numpy.arrays import check_size, require
from compiler.backends.numpy.kernels.activations import NAMED_ACTIVATIONS
from compiler.backends.numpy.kernels.linear import matmul
from compiler.backends.numpy.registry import kernel
from compiler.ir.node import Node
from compiler.ir.tensor import Array

Direction = Literal["forward", "reverse", "bidirectional"]
Activation: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class _Lane:
    """What the cell needs for one direction."""

    index: int
    recurrence: Array  # [hidden, gates * hidden]
    recurrent_bias: Array
    activations: Sequence[Activation]
    clip: float | None

    def activate(self, which: int, x: Array) -> Array:
        return self.activations[which](x if self.clip is None else np.clip(x, -self.clip, self.clip))


# Takes the projected input of one step and the states, the hidden one first. Gives the next states.
Cell: TypeAlias = Callable[..., tuple[Array, ...]]


def _unknown_activation(node: Node) -> str | None:
    unknown = [name for name in node.attrs.get("activations", ()) if str(name).lower() not in NAMED_ACTIVATIONS]
    return f"its kernel does not implement the activation {unknown[0]!r}" if unknown else None


def _activations(names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> list[Activation]:
    """Each activation that has parameters takes the next unused alpha and beta."""
    unused = {"alpha": list(alphas), "beta": list(betas)}
    return [
        partial(function, **{name: unused[name].pop(0) for name in parameters if unused[name]})
        for function, parameters in (NAMED_ACTIVATIONS[name.lower()] for name in names)
    ]


def _recur(
    cell: Cell,
    gates: int,
    x: Array,
    weights: tuple[Array, Array, Array | None],
    lengths: Array | None,
    initial: Sequence[Array | None],
    activations: Sequence[Activation],
    clip: float | None,
    direction: Direction,
    hidden_size: int | None,
    layout: int,
) -> tuple[Array, ...]:
    """All hidden states, and then the last value of each state."""
    w, r, bias = weights
    x = x.swapaxes(0, 1) if layout else x
    steps, batch, _ = x.shape
    lanes, hidden = 2 if direction == "bidirectional" else 1, hidden_size or r.shape[-1]
    require(r.shape == (lanes, gates * hidden, hidden) and w.shape[:2] == r.shape[:2], "W and R do not fit hidden_size")
    require(lengths is None or lengths.shape == (batch,), "it needs one length for each item of the batch")
    require(lengths is None or ((lengths >= 0) & (lengths <= steps)).all(), "a sequence length is out of range")
    biases = np.zeros((lanes, 2, gates * hidden), x.dtype) if bias is None else bias.reshape(lanes, 2, gates * hidden)
    check_size((steps, lanes, batch, hidden), x.dtype)
    y = np.zeros((steps, lanes, batch, hidden), x.dtype)
    blank = np.zeros((lanes, batch, hidden), x.dtype)
    states = [(blank if state is None else state.swapaxes(0, 1) if layout else state).copy() for state in initial]
    require(all(state.shape == blank.shape for state in states), "an initial state has the wrong shape")
    for index, own in enumerate(np.array_split(np.array(activations), lanes)):
        lane = _Lane(index, np.ascontiguousarray(r[index].T), biases[index, 1], own.tolist(), clip)
        projected = matmul(x, w[index].T) + biases[index, 0]
        for time in range(steps)[:: -1 if index or direction == "reverse" else 1]:
            active = slice(None) if lengths is None else time < lengths
            following = cell(lane, projected[time], *(state[index] for state in states))
            for state, value in zip(states, following, strict=True):
                state[index, active] = value[active]
            y[time, index, active] = following[0][active]
    if lengths is not None:
        for state in states:
            state[:, lengths == 0] = 0
    return (y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)) if layout else (y, *states)


def _named(given: Sequence[str], default: Sequence[str], direction: Direction) -> Sequence[str]:
    needed = len(default) * (2 if direction == "bidirectional" else 1)
    require(not given or len(given) >= needed, f"it needs {needed} activations")
    return (given or [*default, *default])[:needed]


@kernel("RNN", since=7, widens=True, refuses=_unknown_activation)
def rnn(
    x: Array,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    initial_h: Array | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: Direction,
    hidden_size: int | None = None,
    layout: Literal[0, 1] = 0,
) -> tuple[Array, ...]:
    def cell(lane: _Lane, projected: Array, h: Array) -> tuple[Array]:
        return (lane.activate(0, projected + h @ lane.recurrence + lane.recurrent_bias),)

    functions = _activations(_named(activations, ["Tanh"], direction), activation_alpha, activation_beta)
    return _recur(cell, 1, x, (w, r, bias), lengths, [initial_h], functions, clip, direction, hidden_size, layout)


@kernel("GRU", since=7, widens=True, refuses=_unknown_activation)
def gru(
    x: Array,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    initial_h: Array | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: Direction,
    hidden_size: int | None = None,
    layout: Literal[0, 1] = 0,
    linear_before_reset: int,
) -> tuple[Array, ...]:
    def cell(lane: _Lane, projected: Array, h: Array) -> tuple[Array]:
        gates, candidate = np.s_[..., : 2 * h.shape[1]], np.s_[..., 2 * h.shape[1] :]
        opened = lane.activate(0, projected[gates] + h @ lane.recurrence[gates] + lane.recurrent_bias[gates])
        update, reset = np.split(opened, 2, 1)
        if linear_before_reset:
            recalled = reset * (h @ lane.recurrence[candidate] + lane.recurrent_bias[candidate])
        else:
            recalled = (reset * h) @ lane.recurrence[candidate] + lane.recurrent_bias[candidate]
        return ((1 - update) * lane.activate(1, projected[candidate] + recalled) + update * h,)

    functions = _activations(_named(activations, ["Sigmoid", "Tanh"], direction), activation_alpha, activation_beta)
    return _recur(cell, 3, x, (w, r, bias), lengths, [initial_h], functions, clip, direction, hidden_size, layout)


@kernel("LSTM", since=7, widens=True, refuses=_unknown_activation)
def lstm(
    x: Array,
    w: Array,
    r: Array,
    bias: Array | None = None,
    lengths: Array | None = None,
    initial_h: Array | None = None,
    initial_c: Array | None = None,
    peepholes: Array | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: Direction,
    hidden_size: int | None = None,
    input_forget: int,
    layout: Literal[0, 1] = 0,
) -> tuple[Array, ...]:
    def cell(lane: _Lane, projected: Array, h: Array, c: Array) -> tuple[Array, Array]:
        def gate(position: int, memory: Array) -> Array:
            if peepholes is None:
                return lane.activate(0, sums[:, position])
            return lane.activate(0, sums[:, position] + peepholes[lane.index].reshape(3, -1)[position] * memory)

        sums = (projected + h @ lane.recurrence + lane.recurrent_bias).reshape(len(h), 4, h.shape[1])
        admit = gate(0, c)
        c = (1 - admit if input_forget else gate(2, c)) * c + admit * lane.activate(1, sums[:, 3])
        return gate(1, c) * lane.activations[2](c), c

    names = _named(activations, ["Sigmoid", "Tanh", "Tanh"], direction)
    functions, states = _activations(names, activation_alpha, activation_beta), [initial_h, initial_c]
    return _recur(cell, 4, x, (w, r, bias), lengths, states, functions, clip, direction, hidden_size, layout)
