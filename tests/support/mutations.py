"""Small random damage to files. Most of it keeps the syntax whole, so that it reaches the code behind the parser."""

import json
import re

from google.protobuf.descriptor import FieldDescriptor

NUMBERS = [0, 1, -1, 2, 3, 7, 64, 255, 2**31 - 1, -(2**31), 2**40, 2**63 - 1]
TEXTS = ["", " ", "a", "../x", "^", "x:9", "\n", "\0", "é名", "<b>", "%s{}", "Add", "If", "a" * 300]
JSON_VALUES = [*NUMBERS, *TEXTS, None, True, 0.5, 1e400, 10**30, [], {}, [[]], [None], {"a": {}}, "\ud800"]


def of_bytes(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        start, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        span = chance.choice([1, 1, 1, 2, 8, 64, len(data)])
        data[start : start + span] = chance.choice([b"", chance.randbytes(1), b"\xff" * 9, data[other : other + span]])
    return bytes(data)


def of_words(data, chance):
    words = re.split(r"(\W)", data.decode())
    for _ in range(chance.randint(1, 3)):
        place = chance.choice([place for place, word in enumerate(words) if word.strip()] or [0])
        words[place] = str(chance.choice([chance.choice(words), chance.choice(NUMBERS), chance.choice(TEXTS), ""]))
    return "".join(words).encode()


def of_json(data, chance):
    document = [json.loads(data)]
    places, waiting = [], [document]
    while waiting:
        holder = waiting.pop()
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        places += [(holder, key) for key in keys]
        waiting += [holder[key] for key in keys if isinstance(holder[key], dict | list)]
    (holder, key), (other, its_key) = chance.choice(places), chance.choice(places)
    if holder is not document and chance.random() < 0.2:
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps(chance.choice([other[its_key], *chance.sample(JSON_VALUES, 3)])))
    return json.dumps(document[0]).encode()


def of_message(kind):
    """For the bytes of a protobuf message of this class."""

    def mutated(data, chance):
        message = kind.FromString(data)
        for _ in range(chance.randint(1, 2)):
            fields = list(_fields(message))
            names = [value for _, field, value in fields if isinstance(value, str)]
            _damage(*chance.choice(fields), names, chance)
        return message.SerializeToString()

    return mutated


def _fields(message):
    for field, value in message.ListFields():
        yield message, field, value
        if field.message_type:
            is_map = field.message_type.GetOptions().map_entry
            for inner in value.values() if is_map else value if field.is_repeated else [value]:
                yield from _fields(inner) if hasattr(inner, "ListFields") else ()


def _damage(message, field, value, names, chance):
    if field.message_type or chance.random() < 0.15:
        if not field.is_repeated:
            message.ClearField(field.name)
        else:
            del value[chance.choice(list(value)) if hasattr(value, "keys") else chance.randrange(len(value))]
        return
    choices = {
        FieldDescriptor.TYPE_STRING: [*chance.choices(names or TEXTS, k=4), chance.choice(TEXTS)],
        FieldDescriptor.TYPE_BYTES: [b"", b"\xff", value[:-1], value + value]
        if isinstance(value, bytes)
        else [b"\xff"],
        FieldDescriptor.TYPE_FLOAT: [0.0, -1.0, float("nan"), float("inf"), 1e30],
        FieldDescriptor.TYPE_BOOL: [True, False],
    }
    new = chance.choice(choices.get(field.type, NUMBERS))
    try:
        if not field.is_repeated:
            setattr(message, field.name, new)
        elif chance.random() < 0.3:
            value.append(new)
        else:
            value[chance.randrange(len(value))] = new
    except ValueError:  # the field cannot hold it
        message.ClearField(field.name)
