"""Whatever is wrong with a file, the user gets a result, BadInput or Unsupported."""

import random
from collections import Counter

import onnx
import pytest
from google.protobuf.message import Message
from tensorboard.compat.proto.graph_pb2 import GraphDef

import passlens
from sample_models import cnn, loop, transformer

NUMBERS = [0, 1, 2, 3, 7, 9, 11, -1, -2, 2**31 - 1, -(2**31)]


def with_other_bytes(data, _, rng):
    damaged = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        damaged[rng.randrange(len(data))] = rng.randrange(128)
    return bytes(damaged)


def fields_of(message):
    for field, value in message.ListFields():
        yield message, field.name
        items = (
            value.values()
            if hasattr(value, "values") and field.is_repeated
            else value
            if field.is_repeated
            else [value]
        )
        for item in items if field.message_type else ():
            yield from fields_of(item)


def with_other_fields(data, kind, rng):
    """Still a whole protobuf message, so that the damage gets past the parser."""
    model = kind.FromString(data)
    fields = list(fields_of(model))
    words = ["", *(value for owner, name in fields if isinstance(value := getattr(owner, name), str))]

    def other(value):
        return (
            rng.choice(words)
            if isinstance(value, str)
            else rng.choice(NUMBERS)
            if isinstance(value, int)
            else value[1:]
        )

    for owner, name in rng.sample(fields, rng.randint(1, 2)):
        value = getattr(owner, name)
        try:
            if isinstance(value, Message | float) or hasattr(value, "values") or rng.random() < 0.1:
                owner.ClearField(name)
            elif isinstance(value, str | int | bytes):
                setattr(owner, name, other(value))
            elif isinstance(value[place := rng.randrange(len(value))], str | int) and rng.random() < 0.8:
                value[place] = other(value[place])
            elif rng.random() < 0.5:
                value.append(value[place])
            else:
                del value[place]
        except ValueError:  # no member of an enum
            owner.ClearField(name)
    return model.SerializeToString(deterministic=True)


def fate(data, backend):
    try:
        compilation = passlens.load(data).compile()
        for stage in (compilation.stages[0], compilation.stages[-1]):
            passlens.to_text(stage.graph)
        compilation.run(backend=backend, max_iterations=60)
        compilation.to_onnx()
    except (passlens.BadInput, passlens.Unsupported):
        return "refused"
    return "ran"


SAMPLES = [(loop, onnx.ModelProto), (transformer, onnx.ModelProto), (cnn, GraphDef)]


@pytest.mark.parametrize(("sample", "kind"), SAMPLES, ids=["loop", "transformer", "cnn"])
def test_damaged_samples(sample, kind):
    data, fates = sample.build(), Counter()
    for seed in range(45):
        damage = with_other_fields if seed % 3 else with_other_bytes
        fates[fate(damage(data, kind, random.Random(seed)), ("numpy", "onnxruntime")[seed % 2])] += 1
    assert min(fates["ran"], fates["refused"]) > 5
