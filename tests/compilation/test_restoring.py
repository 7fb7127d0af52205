"""A SavedModel's variables get their first values as in TensorFlow's loader, or a run says why they did not."""

import shutil

import numpy as np
import pytest

import passlens
from tests.support.stateful_runs import v1
from tests.support.tensorflow_cases import assert_same, f32, floats, tf

WORDS = {"x": np.array(["pear", "fig", "apple"], object)}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("saved"), tf.Module()
    (folder / "words.txt").write_text("apple\npear\n")
    words = tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1)
    module.table, module.scale = tf.lookup.StaticHashTable(words, -1), tf.Variable(f32([2, 3, 4]), name="scale")
    module.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    module.seen.insert(["pear"], np.array([5]))

    def scaled(x):
        y = x * module.scale
        return {"x": y, "same": y}

    def tally(x):
        module.seen.insert(x, module.seen.lookup(x) + 1)
        return {"y": module.seen.lookup(x)}

    text, numbers = tf.TensorSpec([None], tf.string, "x"), tf.TensorSpec([3], tf.float32, "x")
    functions = {
        "ids": (lambda x: {"y": module.table.lookup(x)}, text),
        "tally": (tally, text),
        "scaled": (scaled, numbers),
        "grow": (lambda x: {"y": module.scale.assign_add(x)}, numbers),
    }
    signatures = {key: tf.function(f, input_signature=[x], autograph=False) for key, (f, x) in functions.items()}
    tf.saved_model.save(module, str(folder / "model"), signatures)
    return folder / "model"


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


def test_signatures_share_their_variables_until_a_reset(saved):
    model, numbers = passlens.load(saved), {"x": f32([1, 2, 3])}
    calls = [("ids", WORDS), ("scaled", numbers), ("grow", numbers), ("scaled", numbers), *[("tally", WORDS)] * 2]
    compiled = {key: model.compile(signature=key) for key, _ in calls}
    for _ in range(2):
        loaded = tf.saved_model.load(str(saved))
        for key, inputs in calls:
            want, got = loaded.signatures[key](x=tf.constant(inputs["x"])), compiled[key].run(inputs).outputs
            assert got.keys() == want.keys()
            for name in want:
                assert_same(got[name], want[name].numpy())
        model.variables.reset()


def test_a_signature_can_be_an_init_and_a_key_can_be_fetched(saved):
    compilation, inputs = passlens.load(saved).compile(signature="scaled", fetch=["x"]), {"x": f32([1, 1, 1])}
    compilation.initialize(["grow", "grow"], inputs)
    assert compilation.run(inputs).outputs["x"].tolist() == [4, 5, 6]


def assert_steps_but_does_not_run(folder, signature, reason):
    for disable in ([], ["freeze"]):
        compilation = passlens.load(folder).compile(signature=signature, disable=disable)
        assert compilation.failure is None
        for backend in ("onnxruntime", "numpy"):
            with pytest.raises(passlens.BadInput, match=reason):
                compilation.run(backend=backend)


def test_a_missing_asset_stops_only_what_needs_it(copy):
    (copy / "assets/words.txt").unlink()
    assert_steps_but_does_not_run(copy, "ids", r"(?s)initializer of the table .*words\.txt")
    assert passlens.load(copy).compile(signature="scaled").run({"x": f32([1, 1, 1])}).outputs["x"].tolist() == [2, 3, 4]


def test_an_asset_outside_the_folder_is_not_read(copy):
    (copy / "assets/words.txt").rename(copy.parent / "words.txt")
    (copy / "assets/words.txt").symlink_to(copy.parent / "words.txt")
    assert_steps_but_does_not_run(copy, "ids", r"(?s)words\.txt.*folder")


@pytest.mark.parametrize("signature", ["scaled", "grow"])
@pytest.mark.parametrize("damage", ["missing", "corrupt"])
def test_a_bad_shard_is_named(copy, damage, signature):
    (shard,) = copy.glob("variables/*.data-*")
    if damage == "missing":
        shard.unlink()
    else:
        shard.write_bytes(shard.read_bytes().replace(f32([2, 3, 4]).tobytes(), f32([2, 3, 5]).tobytes()))
    assert_steps_but_does_not_run(copy, signature, shard.name)


def test_a_variable_that_the_checkpoint_lacks_is_named(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        old = v1.Variable(1.0, name="old")
        session.run(old.initializer)
        v1.train.Saver().save(session, str(tmp_path / "weights"), write_meta_graph=False)
        tf.add(old, v1.Variable(2.0, name="new"), name="y")
        v1.train.Saver().export_meta_graph(str(tmp_path / "model.meta"))
    compilation = passlens.load(tmp_path / "model.meta", checkpoint=tmp_path / "weights").compile(fetch=["y"])
    assert compilation.failure is None
    with pytest.raises(passlens.BadInput, match=r"'new'.*checkpoint"):
        compilation.run()
    compilation.initialize(["new/Assign"])
    assert compilation.run().outputs["y"] == 3


def test_a_batch_norm_fuses_once_its_variables_are_frozen(tmp_path):
    module, image = tf.Module(), floats(1, 5, 5, 2)
    module.filter = tf.Variable(floats(3, 3, 2, 4))
    module.norm = [tf.Variable(floats(4, low=0.5, seed=seed)) for seed in range(4)]

    @tf.function(input_signature=[tf.TensorSpec([None, 5, 5, 2], name="x")], autograph=False)
    def serve(x):
        return {
            "y": v1.nn.fused_batch_norm(tf.nn.conv2d(x, module.filter, 1, "SAME"), *module.norm, is_training=False)[0]
        }

    tf.saved_model.save(module, str(tmp_path), serve)
    for disable, is_left in (([], False), (["freeze"], True)):
        compilation = passlens.load(tmp_path).compile(disable=disable)
        assert any(node.op == "BatchNormalization" for node in compilation.stage().graph.nodes.values()) == is_left
        assert_same(compilation.run({"x": image}).outputs["y"], serve(image)["y"].numpy())
