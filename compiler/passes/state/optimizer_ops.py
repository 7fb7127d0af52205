"""The plain optimizer updates, with the formulas of TensorFlow's kernels."""

from compiler.ir.builder import Value
from compiler.passes.rewriter import Rewriter
from compiler.passes.state.semantics import Cell, Role, stateful


@stateful("ResourceApplyGradientDescent", "ApplyGradientDescent", role=Role.UPDATE)
def gradient_descent(b: Rewriter, weight: Cell, rate: Value, gradient: Value) -> None:
    """weight -= rate * gradient"""
    weight.value = weight.value - gradient * rate


@stateful("ResourceApplyMomentum", "ApplyMomentum", role=Role.UPDATE, handles=2)
def momentum(
    b: Rewriter, weight: Cell, velocity: Cell, rate: Value, gradient: Value, decay: Value, *, use_nesterov: bool
) -> None:
    """velocity = decay * velocity + gradient, and then weight -= rate * velocity"""
    velocity.value = velocity.value * decay + gradient
    step = gradient * rate + velocity.value * decay * rate if use_nesterov else velocity.value * rate
    weight.value = weight.value - step


@stateful("ResourceApplyKerasMomentum", role=Role.UPDATE, handles=2)
def keras_momentum(
    b: Rewriter, weight: Cell, velocity: Cell, rate: Value, gradient: Value, decay: Value, *, use_nesterov: bool
) -> None:
    """velocity = decay * velocity - rate * gradient, and then weight += velocity"""
    descent = gradient * rate
    velocity.value = velocity.value * decay - descent
    weight.value = weight.value + (velocity.value * decay - descent if use_nesterov else velocity.value)


@stateful("ResourceApplyAdam", "ApplyAdam", role=Role.UPDATE, handles=3)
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
