"""The optimizer updates, with the formulas of TensorFlow's kernels.

Each is written for whole variables. Its sparse form applies the same formula to the chosen rows.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from compiler.ir.builder import Value
from compiler.ir.dtypes import DType
from compiler.passes.checks import shaped_like, with_shape
from compiler.passes.rewriter import Rewriter
from compiler.passes.state.semantics import Cell, Role, stateful
from compiler.passes.state.variable_ops import row_indices

F = TypeVar("F", bound=Callable[..., None])


def optimizer(name: str, *, sparse: bool = False) -> Callable[[F], F]:
    """Of a formula's inputs, its variables and `gradient` must have one shape, and all others must be scalars.

    With `sparse`, there is also an op that takes row indices right after the gradient.
    """

    def register(formula: F) -> F:
        signature = inspect.signature(formula)
        parameters = list(signature.parameters.values())
        handles = sum(parameter.annotation is Cell for parameter in parameters)
        place = list(signature.parameters).index("gradient") - 1

        @wraps(formula)
        def dense(b: Rewriter, *inputs: Any, **attrs: Any) -> None:
            cells, weight = inputs[:handles], inputs[0].value
            for cell in cells[1:]:
                cell.value = shaped_like(b, cell.value, weight)
            numbered = list(enumerate(inputs))[handles:]
            operands = [shaped_like(b, x, weight) if slot == place else with_shape(b, x, ()) for slot, x in numbered]
            formula(b, *cells, *operands, **attrs)

        @wraps(formula)
        def by_rows(b: Rewriter, *inputs: Any, **attrs: Any) -> None:
            cells, rows = inputs[:handles], row_indices(b, _distinct(b, inputs[place + 1]))
            picked = [Cell(cell.variable, [b.op("GatherND", cell.value, rows)], None) for cell in cells]
            dense(b, *picked, *inputs[handles : place + 1], *inputs[place + 2 :], **attrs)
            for cell, part in zip(cells, picked, strict=True):
                cell.value = b.op("ScatterND", cell.value, rows, part.value)

        stateful(f"ResourceApply{name}", f"Apply{name}", role=Role.UPDATE, handles=handles)(dense)
        if sparse:
            parameters.insert(place + 2, parameters[place + 1].replace(name="rows"))
            by_rows.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
            stateful(f"ResourceSparseApply{name}", f"SparseApply{name}", role=Role.UPDATE, handles=handles)(by_rows)
        return formula

    return register


def _distinct(b: Rewriter, rows: Value) -> Value:
    """TensorFlow would update a repeated row twice in turn, so its optimizers merge them first. Here it is an error."""
    wide = b.op("Cast", rows, to=DType.INT64)
    repeats = b.op("Size", wide) - b.op("Size", b.op("Unique", wide))
    return wide + b.op("Gather", b.constant([0]), repeats, name=f"{b.root.name}_needs_distinct_indices")


@optimizer("GradientDescent")
def gradient_descent(b: Rewriter, weight: Cell, rate: Value, gradient: Value) -> None:
    """weight -= rate * gradient"""
    weight.value = weight.value - gradient * rate


@optimizer("Momentum", sparse=True)
def momentum(
    b: Rewriter, weight: Cell, velocity: Cell, rate: Value, gradient: Value, decay: Value, *, use_nesterov: bool
) -> None:
    """velocity = decay * velocity + gradient, and then weight -= rate * velocity"""
    velocity.value = velocity.value * decay + gradient
    step = gradient * rate + velocity.value * decay * rate if use_nesterov else velocity.value * rate
    weight.value = weight.value - step


@optimizer("KerasMomentum", sparse=True)
def keras_momentum(
    b: Rewriter, weight: Cell, velocity: Cell, rate: Value, gradient: Value, decay: Value, *, use_nesterov: bool
) -> None:
    """velocity = decay * velocity - rate * gradient, and then weight += velocity"""
    descent = gradient * rate
    velocity.value = velocity.value * decay - descent
    weight.value = weight.value + (velocity.value * decay - descent if use_nesterov else velocity.value)


@optimizer("Adam")
def adam(
    b: Rewriter,
    weight: Cell,
    mean: Cell,
    square: Cell,
    beta1_power: Value,
    beta2_power: Value,
    rate: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    gradient: Value,
    *,
    use_nesterov: bool,
) -> None:
    """Running means of the gradient and its square, and then weight -= corrected rate * mean / (sqrt(square) + eps)"""
    corrected_rate = rate * b.op("Sqrt", 1 - beta2_power) / (1 - beta1_power)
    mean.value = mean.value + (gradient - mean.value) * (1 - beta1)
    square.value = square.value + (gradient * gradient - square.value) * (1 - beta2)
    direction = gradient * (1 - beta1) + beta1 * mean.value if use_nesterov else mean.value
    weight.value = weight.value - direction * corrected_rate / (b.op("Sqrt", square.value) + epsilon)


@optimizer("AdaMax")
def adamax(
    b: Rewriter,
    weight: Cell,
    mean: Cell,
    peak: Cell,
    beta1_power: Value,
    rate: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    gradient: Value,
) -> None:
    """A running mean and a fading peak of the gradient, and then weight -= corrected rate * mean / (peak + eps)"""
    mean.value = mean.value + (gradient - mean.value) * (1 - beta1)
    peak.value = b.op("Max", peak.value * beta2, b.op("Abs", gradient))
    weight.value = weight.value - rate / (1 - beta1_power) * (mean.value / (peak.value + epsilon))


@optimizer("Adagrad", sparse=True)
def adagrad(b: Rewriter, weight: Cell, total: Cell, rate: Value, gradient: Value, *, update_slots: bool) -> None:
    """total += gradient², and then weight -= rate * gradient / sqrt(total)"""
    total.value = total.value + gradient * gradient if update_slots else total.value
    weight.value = weight.value - gradient * rate / b.op("Sqrt", total.value)


@optimizer("AdagradV2", sparse=True)
def adagrad_with_epsilon(
    b: Rewriter, weight: Cell, total: Cell, rate: Value, epsilon: Value, gradient: Value, *, update_slots: bool
) -> None:
    """total += gradient², and then weight -= rate * gradient / (sqrt(total) + eps)"""
    total.value = total.value + gradient * gradient if update_slots else total.value
    weight.value = weight.value - gradient * rate / (b.op("Sqrt", total.value) + epsilon)


@optimizer("RMSProp", sparse=True)
def rms_prop(
    b: Rewriter,
    weight: Cell,
    square: Cell,
    velocity: Cell,
    rate: Value,
    rho: Value,
    decay: Value,
    epsilon: Value,
    gradient: Value,
) -> None:
    """A running mean of gradient², velocity = decay * velocity + rate * gradient / sqrt(mean + eps), and a step"""
    square.value = square.value + (gradient * gradient - square.value) * (1 - rho)
    velocity.value = velocity.value * decay + gradient * rate / b.op("Sqrt", square.value + epsilon)
    weight.value = weight.value - velocity.value


@optimizer("Adadelta", sparse=True)
def adadelta(
    b: Rewriter, weight: Cell, square: Cell, steps: Cell, rate: Value, rho: Value, epsilon: Value, gradient: Value
) -> None:
    """The gradient is scaled by the running size of past steps over that of past gradients."""
    square.value = square.value * rho + gradient * gradient * (1 - rho)
    step = b.op("Sqrt", steps.value + epsilon) / b.op("Sqrt", square.value + epsilon) * gradient
    weight.value = weight.value - step * rate
    steps.value = steps.value * rho + step * step * (1 - rho)
