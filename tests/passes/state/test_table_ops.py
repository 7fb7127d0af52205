"""Each op on a table against TensorFlow, over several runs."""

import numpy as np
import pytest

import passlens
from tests.support.stateful_runs import Step, assert_same_story, fed, graph_def_of, model_of, ops, tensorflow_story
from tests.support.tensorflow_cases import BACKENDS, f32, floats, i32, tf

KEYS = {
    "int32": i32([7, -1, 2**31 - 1, 0, 5, 3]),
    "int64": np.array([2**62 + 1, 2**62, -4, 0, 9, 1]),
    "string": np.array(["b", "", "é", "a b", "B", "bb"], object),
}
TYPES = [("int32", "f4"), ("int32", "i4"), ("int64", "f8"), ("int64", "O"), ("string", "i8"), ("string", "?")]


def values_of(dtype, *shape, seed=0):
    numbers = floats(*shape, low=-99, high=99, seed=seed)
    if dtype == "O":
        return np.array(numbers.astype(str), object)
    return np.asarray(numbers > 0) if dtype == "?" else numbers.astype(dtype)


def table_graph(declare, keys, values, **attrs):
    """Every op on one table, each with open inputs."""
    types = {"key_dtype": tf.as_dtype(keys.dtype), "value_dtype": tf.as_dtype(values.dtype)}
    table = declare(**types, **attrs, use_node_name_sharing=True, name="t")
    keys, values = fed("keys", keys, open_shape=True), fed("values", values, open_shape=True)
    for op in ("LookupTableImportV2", "LookupTableInsertV2", "InitializeTableV2"):
        getattr(ops, op)(table_handle=table, keys=keys, values=values, name=op)
    ops.LookupTableRemoveV2(table_handle=table, keys=keys, name="remove")
    ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=values, name="find")
    ops.LookupTableSizeV2(table_handle=table, name="size")
    ops.LookupTableExportV2(table_handle=table, Tkeys=keys.dtype, Tvalues=values.dtype, name="export")


def write(op, keys, values):
    return Step(targets=[op], feeds={"keys": keys, "values": values})


def find(keys, default):
    return Step(["find", "size"], feeds={"keys": keys, "values": default})


@pytest.mark.parametrize("op", ["LookupTableImportV2", "InitializeTableV2"])
@pytest.mark.parametrize(("key", "value"), TYPES)
def test_an_immutable_table(op, key, value):
    keys, values, default = KEYS[key], values_of(value, 4), values_of(value, seed=1)
    queries = [keys.reshape(2, 3), keys[2, ...], keys[:0], keys[:0].reshape(2, 0), keys[[1, 1, 5, 5]]]
    steps = [write(op, keys[:4], values), *(find(query, default) for query in queries)]
    assert_same_story(lambda: table_graph(ops.HashTableV2, keys, values), steps)


@pytest.mark.parametrize(
    ("key", "value", "row"), [*((*x, ()) for x in TYPES), ("string", "f4", (2,)), ("int64", "i4", (1,))]
)
def test_a_mutable_table(key, value, row):
    keys, values, default = KEYS[key], values_of(value, 6, *row), values_of(value, *row, seed=1)
    look = find(keys, default)
    steps = [
        look,
        write("LookupTableInsertV2", keys[[0, 1, 0]], values[:3]),
        look,
        write("LookupTableInsertV2", keys[[1, 2, 3, 4]].reshape(2, 2), values[2:].reshape(2, 2, *row)),
        write("LookupTableInsertV2", keys[:0], values[:0]),
        Step(targets=["remove"], feeds={"keys": keys[[3, 5, 3]]}),
        find(keys.reshape(3, 2), values_of(value, 3, 2, *row, seed=2)),
        write("LookupTableImportV2", keys[5:], values[:1]),
        Step(["export:0", "export:1"]),
        Step(targets=["remove"], feeds={"keys": keys}),
        look,
    ]
    declare, attrs = (ops.MutableHashTableOfTensorsV2, {"value_shape": row}) if row else (ops.MutableHashTableV2, {})
    assert_same_story(lambda: table_graph(declare, keys, values, **attrs), steps)


def test_keys_need_not_be_text():
    def build():
        table = ops.MutableHashTableV2(key_dtype="string", value_dtype="int32")
        with tf.control_dependencies(
            [ops.LookupTableImportV2(table_handle=table, keys=[b"\xff", b"a\0"], values=[1, 2])]
        ):
            ops.LookupTableFindV2(table_handle=table, keys=[b"a", b"a\0", b"\xff", b"\xfe"], default_value=0, name="y")

    assert model_of(build).compile().run(backend="numpy").outputs["y"].tolist() == [0, 2, 1, 0]


def test_the_first_versions_of_the_ops():
    def build():
        table = ops.HashTable(key_dtype="string", value_dtype="int64", shared_name="t", name="t")
        with tf.control_dependencies([ops.InitializeTable(table_handle=table, keys=["a"], values=np.array([3]))]):
            ops.LookupTableFind(table_handle=table, keys=["b", "a"], default_value=np.int64(-1), name="find")
            ops.LookupTableSize(table_handle=table, name="size")

    ((want, _),) = tensorflow_story(graph_def_of(build), [Step(["find", "size"])])
    got = model_of(build).compile(fetch=["find", "size"]).run().outputs
    assert {name: x.tolist() for name, x in got.items()} == {name: x.tolist() for name, x in want.items()}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("declare", "op", "count", "reason"),
    [
        (ops.HashTableV2, "LookupTableImportV2", 3, "V2_(check|Reshape)"),
        (ops.MutableHashTableV2, "LookupTableInsertV2", 1, "V2_(check|Reshape)"),
        (ops.HashTableV2, "LookupTableInsertV2", 2, "not a mutable one"),
    ],
)
def test_what_tensorflow_rejects_fails(declare, op, count, reason, backend):
    graph_def = graph_def_of(lambda: table_graph(declare, i32([]), f32([])))
    steps = [write("LookupTableImportV2", i32([1]), f32([1])), write(op, i32([1, 2]), floats(count))]
    with pytest.raises(tf.errors.OpError):
        tensorflow_story(graph_def, steps)
    model = passlens.load(graph_def)
    model.compile(targets=steps[0].targets).run(steps[0].feeds)
    with pytest.raises(passlens.BadInput, match=reason):
        model.compile(targets=[op]).run(steps[1].feeds, backend=backend)


def vocabulary_graph(folder, text, key, value, **attrs):
    def build():
        table = ops.HashTableV2(key_dtype=key, value_dtype=value, use_node_name_sharing=True, name="t")
        ops.InitializeTableFromTextFileV2(table_handle=table, filename="words.txt", name="init", **attrs)

    (folder / "words.txt").write_bytes(text.encode())
    (folder / "model.pb").write_bytes(graph_def_of(build).SerializeToString())
    return folder / "model.pb"


LINES, PAIRS = {"key_index": -2, "value_index": -1}, {"key_index": 0, "value_index": 1}
VOCABULARIES = {
    "lines": ("one\ntwo words\n é \n", "string", "int64", LINES),
    "no last newline": ("a\nb", "string", "int64", LINES),
    "crlf": ("a\r\nb\r\nc\rd\r\n", "string", "int64", LINES),
    "bom": ("\ufeffa\nb\n", "string", "int64", LINES),
    "other line breaks": ("a\x0bb\nc\u2028d\n", "string", "int64", LINES),
    "reversed": ("a\tx\nb\n", "int64", "string", {"key_index": -1, "value_index": -2}),
    "offset": ("a\nb\n", "string", "int64", {**LINES, "offset": 5}),
    "offset of int32": ("1\t2\n3\t4\n", "int64", "int32", {**PAIRS, "offset": 10}),
    "last line of only a return": ("a\nb\n\r", "string", "int64", LINES),
    "values that are equal in f32": ("a\t0.1\na\t0.10000000001\n", "string", "float32", PAIRS),
    "first lines": ("a\nb\n\n", "string", "int64", {**LINES, "vocab_size": 2}),
    "floats": ("a\t0.1\nb\t-1e3\nc\tinf\nd\t 2 \ne\t0x10\nf\t1e99\n", "string", "float32", PAIRS),
    "integers": ("1, 2,x\n-3,+4\n1,2\n", "int64", "int32", {**PAIRS, "delimiter": ","}),
    "empty column": ("a\t\tb\n\tc\td\n", "string", "string", {"key_index": 2, "value_index": 1}),
    "column and number": ("x y\nz w\n", "string", "int64", {"key_index": 1, "value_index": -1, "delimiter": " "}),
}
BAD_VOCABULARIES = {
    "empty line": ("a\n\nb\n", "string", "int64", LINES),
    "empty file": ("", "string", "int64", LINES),
    "repeated key": ("a\na\n", "string", "int64", LINES),
    "too few lines": ("a\n", "string", "int64", {**LINES, "vocab_size": 2}),
    "no such column": ("a\t1\nb\n", "string", "int64", PAIRS),
    "no number": ("a\tone\n", "string", "int64", PAIRS),
    "underscore": ("a\t1_000\n", "string", "int64", PAIRS),
    "other digits": ("a\t٣\n", "string", "float32", PAIRS),
    "too big": ("a\t3000000000\n", "string", "int32", PAIRS),
    "line number as text": ("a\n", "string", "string", LINES),
    "line number as float": ("a\n", "string", "float32", LINES),
    "flag": ("a\t1\n", "string", "bool", PAIRS),
}


@pytest.mark.parametrize("name", VOCABULARIES)
def test_a_text_file_fills_a_table(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, key, value, attrs = VOCABULARIES[name]
    assert_same_story(vocabulary_graph(tmp_path, text, key, value, **attrs), [Step(targets=["init"])], [{"stage": -1}])


@pytest.mark.parametrize("name", BAD_VOCABULARIES)
def test_a_text_file_that_tensorflow_rejects_is_named(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, key, value, attrs = BAD_VOCABULARIES[name]
    path = vocabulary_graph(tmp_path, text, key, value, **attrs)
    with pytest.raises(tf.errors.OpError):
        tensorflow_story(tf.compat.v1.GraphDef.FromString(path.read_bytes()), [Step(targets=["init"])])
    with pytest.raises(passlens.BadInput, match=r"words\.txt"):
        passlens.load(path).compile(targets=["init"]).run()
