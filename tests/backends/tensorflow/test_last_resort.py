import numpy as np
import pytest

import passlens
from compiler.errors import BadInput, Unsupported
from tests.support.tensorflow_cases import assert_same, f32, floats, tensorflow_run, tf
from tests.support.tensorflow_graphs import built, fed, v1

INPUTS = {"x": floats(2)}


def gradient_of_a_loop():
    x = fed(shape=[2])
    return tf.gradients(tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.sin(y) * x), [0, x])[1], x)[0]


def through_a_variant():
    optional = tf.raw_ops.OptionalFromValue(components=[fed(shape=[2])], name="wrap")
    return tf.raw_ops.OptionalGetValue(optional=optional, output_types=[tf.float32], output_shapes=[[2]])[0]


def calling_a_function():
    x = fed(shape=[2])
    return tf.data.Dataset.range(3).reduce(x, lambda total, i: total * tf.cast(i + 1, tf.float32))


@pytest.mark.last_resort
@pytest.mark.parametrize("build", [gradient_of_a_loop, through_a_variant, calling_a_function])
def test_the_file_runs_when_no_split_can(build):
    graph_def = built(build, with_frames=True)
    result = passlens.load(graph_def).compile(fetch=["y"]).run(INPUTS)
    assert_same(result.outputs["y"], tensorflow_run(graph_def, INPUTS, ["y"])[0])
    assert (result.stage, list(result.nodes_by_backend)) == ("file", ["tensorflow"])
    assert len(result.notes) == 1
    assert result.notes[0].startswith("Warning: the file ran on tensorflow as it is")


@pytest.mark.last_resort
def test_training_through_a_loop_keeps_its_variables():
    def build():
        weight = v1.Variable(0.5, name="weight", use_resource=False)
        power = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * weight), [0, 1.0])[1]
        v1.train.GradientDescentOptimizer(0.25).minimize(power, name="train")
        v1.global_variables_initializer()

    model = passlens.load(built(build, with_frames=True))
    compilation = model.compile(targets=["train"])
    compilation.initialize(["init"])
    assert compilation.run(runs=3).stage == "file"
    assert model.variables["weight"] == 0.5 / 2**3


@pytest.mark.last_resort
def test_not_for_an_earlier_stage_or_for_bad_inputs():
    compilation = passlens.load(built(through_a_variant)).compile()
    with pytest.raises(Unsupported, match="OptionalFromValue"):
        compilation.run(INPUTS, stage="translate")
    with pytest.raises(BadInput, match="expects f32"):
        compilation.run({"x": np.zeros(2, np.int32)})


def test_not_without_tensorflow():
    with pytest.raises(Unsupported, match=r"(?s)OptionalFromValue.*pip install tensorflow"):
        passlens.load(built(through_a_variant)).compile().run(INPUTS)


@pytest.mark.last_resort
def test_both_causes_are_told_if_the_file_cannot_run_either():
    graph_def = built(lambda: tf.raw_ops.OptionalFromValue(components=[fed()], name="wrap"))
    with pytest.raises(Unsupported, match=r"(?s)'wrap'.*Nor can tensorflow run the file as it is.*is a variant"):
        passlens.load(graph_def).compile().run({"x": f32(1)})


@pytest.mark.last_resort
def test_an_op_that_a_split_can_take_stays_in_the_split():
    graph_def = built(lambda: tf.strings.length(tf.strings.regex_replace(fed(tf.string, [None]), "a+", "")) * 2)
    result = passlens.load(graph_def).compile().run({"x": np.array(["baab"])})
    assert result.outputs["y"].tolist() == [4]
    assert result.stage != "file"
    assert result.nodes_by_backend.keys() == {"tensorflow", "onnxruntime"}
    assert not any("compiled for these shapes" in note for note in result.notes)


@pytest.mark.last_resort
def test_state_is_not_split_over_sessions():
    def build():
        sparse = {"sparse_indices": [[0]], "sparse_values": fed(shape=[1]), "sparse_shape": [1]}
        handle = tf.raw_ops.AddSparseToTensorsMap(**sparse, shared_name="map")
        return tf.raw_ops.TakeManySparseFromTensorsMap(sparse_handles=[handle], dtype=tf.float32, shared_name="map")[1]

    result = passlens.load(built(build)).compile(fetch=["y"]).run({"x": f32([3])})
    assert (result.stage, result.outputs["y"].tolist()) == ("file", [3])


def saved_with_a_table(folder, initializer):
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(initializer, -1)
    words = tf.TensorSpec([None], tf.string, "word")
    functions = {"ids": lambda word: {"y": module.table.lookup(word)}, "same": lambda word: {"y": tf.identity(word)}}
    signatures = {key: tf.function(x, autograph=False).get_concrete_function(words) for key, x in functions.items()}
    tf.saved_model.save(module, folder, signatures)
    return passlens.load(folder)


@pytest.mark.last_resort
def test_an_initializer_that_only_tensorflow_can_run_fills_the_store(tmp_path):
    class FromDataset(tf.lookup.KeyValueTensorInitializer):
        def initialize(self, table):
            pairs = tf.data.Dataset.from_tensor_slices((["a", "b"], np.array([5, 6])))
            return tf.data.experimental.DatasetInitializer(pairs).initialize(table)

    model = saved_with_a_table(tmp_path, FromDataset(["unused"], np.array([0])))
    result = model.compile(signature="ids").run({"word": np.array(["b", "z"])})
    assert result.outputs["y"].tolist() == [6, -1]
    assert "tensorflow" not in result.nodes_by_backend


@pytest.mark.last_resort
def test_a_hostile_initializer_does_not_run(tmp_path):
    class Writing(tf.lookup.KeyValueTensorInitializer):
        def initialize(self, table):
            with tf.control_dependencies([tf.io.write_file(str(tmp_path / "effect"), "x", name="bad")]):
                return super().initialize(table)

    model = saved_with_a_table(tmp_path / "model", Writing(["a"], np.array([5])))
    (tmp_path / "effect").unlink()  # from building the table
    inputs = {"word": np.array(["a"])}
    for way in ({}, {"stage": 0, "backend": "tensorflow"}):
        assert model.compile(signature="same").run(inputs, **way).outputs["y"].tolist() == ["a"]
        with pytest.raises(Unsupported, match=r"WriteFile .*bad'.* writes files"):
            model.compile(signature="ids").run(inputs, **way)
    assert not (tmp_path / "effect").exists()


@pytest.mark.last_resort
@pytest.mark.parametrize("ring", ["a", "abc"])
def test_a_function_that_calls_itself_is_not_handed_to_tensorflow(ring):
    functions = [
        f"""function {{
          signature {{
            name: "{name}" input_arg {{ name: "x" type: DT_FLOAT }} output_arg {{ name: "y" type: DT_FLOAT }}
          }}
          node_def {{ name: "call" op: "{callee}" input: "x" }} ret {{ key: "y" value: "call:y:0" }}
        }}"""
        for name, callee in zip(ring, ring[1:] + ring[0], strict=True)
    ]
    text = f"""node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }}
        node {{ name: "y" op: "a" input: "x" }} library {{ {" ".join(functions)} }}"""
    with pytest.raises(Unsupported, match=r"'call': through it the function '.' calls itself"):
        passlens.load(text.encode()).compile().run(INPUTS, stage=0, backend="tensorflow")
