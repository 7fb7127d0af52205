"""Small models whose split over backends is known."""

import numpy as np

import passlens


def three_parts():
    """On npu: Conv and Relu, then Softmax on onnxruntime, then Add and Tanh. The scope `block` spans all three."""
    b = passlens.Builder()
    x = b.input("x", "f32[1,2,4,4]")
    b.input("unused", "f32[2]")
    weight = np.arange(4, dtype=np.float32).reshape(2, 2, 1, 1)
    conv = b.op("Conv", x, weight, name="block/conv")
    relu = b.op("Relu", conv, name="block/relu")
    soft = b.op("Softmax", relu, name="block/soft")
    return b.finish(y=b.op("Tanh", b.op("Add", soft, relu, name="block/add"), name="tanh"))


def chain(names, ops=("Sin",)):
    b = passlens.Builder()
    value = b.input("x", "f32[2]")
    for number, name in enumerate(names):
        value = b.op(ops[number % len(ops)], value, name=name)
    return b.finish(y=value)


def compiled(graph, **options):
    return passlens.load(graph).compile(**options)


def layers(count, scoped=True):
    """Residual layers of 14 nodes, with a mask that all read. `remove_no_ops` takes the `scale` of layer 20."""
    b = passlens.Builder()
    value, mask = b.input("x", "f32[2]"), b.input("mask", "f32[2]")
    for number in range(count):
        start = value
        for place, op in enumerate(["Sin", "Cos", "Abs", "Tanh", "Exp", "Sin", "Floor", "Cos", "Erf", "Abs", "Sin"]):
            value = b.op(op, value, name=f"layer.{number}/n{place}" if scoped else f"n{number}_{place}")
        prefix = f"layer.{number}/" if scoped else f"n{number}_"
        value = b.op("Mul", value, b.constant(np.float32([1, 1 + (number != 20)])), name=f"{prefix}scale")
        value = b.op("Add", b.op("Mul", value, mask, name=f"{prefix}masked"), start, name=f"{prefix}sum")
    return b.finish(y=value)
