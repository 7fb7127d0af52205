import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

import passlens
from sample_models import loop, transformer
from tests.support.browsing import box, settle
from tests.support.svg import parts

ROOT = Path(__file__).parents[2]
CNN_STAGES = passlens.load_sample("cnn").compile().stage_names


def go_to(page, stage):
    page.click(f".stage-label[data-stage={stage}]")
    settle(page)


def download(page, what):
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as started:
        page.click(f"#exports [data-value='{what}']")
    page.keyboard.press("Escape")
    return started.value


@pytest.fixture
def app_py(tmp_path):
    """The address that `python app.py MODEL` prints."""
    (tmp_path / "model.onnx").write_bytes(transformer.build())
    command = [sys.executable, ROOT / "app.py", "model.onnx", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        finally:
            process.terminate()


def test_open_step_select_run_and_export(visit, app_py, tmp_path):
    compilation = passlens.load(tmp_path / "model.onnx").compile()
    page = visit(url=app_py)
    for index in range(compilation.last_before_lowering):
        expect(page.locator("#graph")).to_have_attribute("data-stage", str(index))
        page.keyboard.press("ArrowRight")
    settle(page)

    gelu = next(node for node in compilation.stage().graph.nodes.values() if node.op == "Gelu")
    page.keyboard.press("/")
    page.keyboard.type("op:gelu")
    expect(page.locator(".match")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(box(page, gelu.name)).to_have_class(re.compile("selected"))
    expect(box(page, gelu.name)).to_be_in_viewport()
    expect(page.locator("#panel .timeline")).to_contain_text("Erf")

    page.click("#run")
    output = next(iter(compilation.run().outputs.values()))
    expect(page.locator("#panel .figures")).to_contain_text(f"{output.max():.6g}")
    page.get_by_role("button", name="Histogram").click()
    expect(page.locator("#panel .js-plotly-plot .bars").last).to_be_visible()

    saved = download(page, "screen.svg")
    assert saved.suggested_filename == f"model-{compilation.last_before_lowering:02}-remove_dead_code.view.svg"
    on_screen = {text.partition("\n")[0] for text in page.locator("#graph g.node > title").all_text_contents()}
    assert parts(saved.path().read_bytes()).keys() == on_screen
    assert "Gelu" in {node.op_type for node in onnx.load(download(page, "stage.onnx").path(), "protobuf").graph.node}


def test_no_quick_key_press_is_lost(visit):
    page = settle(visit("?model=sample:cnn"))
    for key in ["ArrowRight"] * 9 + ["ArrowLeft"] * 2:
        page.keyboard.press(key)
    assert settle(page).locator("#graph").get_attribute("data-stage") == "7"


def test_a_rewrite_shows_its_change_and_the_url_restores_it(visit):
    page = settle(visit("?model=sample:cnn&stage=fuse"))
    for _ in range(3):
        page.keyboard.press("Shift+ArrowRight")
    for tab in (settle(page), settle(visit("?" + page.url.partition("?")[2]))):
        expect(tab.locator("#caption")).to_contain_text("rewrite 3 of")
        expect(tab.locator("#panel .diff .minus").first).to_be_visible()
        expect(tab.locator("#graph g.node.removed")).to_be_in_viewport()
        expect(tab.locator("#stages .step.current")).to_be_in_viewport()


def test_the_selected_node_keeps_its_place_across_a_step(visit):
    page = settle(visit("?model=sample:cnn&stage=inline"))
    node = box(page, "conv1/Relu")
    node.click()
    before = settle(page) and node.bounding_box()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#graph")).to_have_attribute("data-stage", str(CNN_STAGES.index("inline") + 1))
    expect(node).to_have_class(re.compile("selected"))
    assert node.bounding_box()["y"] == pytest.approx(before["y"], abs=3)


def test_scopes_close_and_open_and_the_dot_text_follows(visit):
    page = settle(visit("?model=sample:cnn&tab=dot"))
    box(page, "conv1", "cluster").locator("text").click()
    expect(box(page, "conv1/Relu")).to_have_count(0)
    expect(page.locator(".dot-text")).not_to_contain_text("conv1/Pad")
    box(page, "conv1").click()
    expect(box(page, "conv1/Relu")).to_be_visible()
    expect(page.locator(".dot-text")).to_contain_text("conv1/Pad")


def test_nested_graphs_focus_and_escape(visit):
    page = settle(visit("?model=sample:loop"))
    box(page, "descend").dblclick()
    expect(page.locator("#crumbs")).to_contain_text("descend/body")
    whole = settle(page).locator("#graph g.node.op").count()
    box(page, "unfinished").click()
    page.keyboard.press("n")
    expect(page.locator("#crumbs")).to_contain_text("Focus")
    assert 1 < settle(page).locator("#graph g.node.op").count() < whole
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(box(page, "descend")).to_be_visible()


def test_pan_zoom_and_fit(visit):
    page = settle(visit("?model=sample:cnn"))
    first, last = box(page, "image"), box(page, "probabilities")
    start = first.bounding_box()
    page.mouse.move(300, 300)
    page.mouse.down()
    page.mouse.move(340, 330)
    page.mouse.up()
    assert first.bounding_box()["x"] == pytest.approx(start["x"] + 40, abs=1)
    page.keyboard.press("+")
    assert first.bounding_box()["width"] > start["width"] * 1.2
    page.keyboard.press("f")
    expect(first).to_be_in_viewport()
    expect(last).to_be_in_viewport()


def test_opening_by_sample_path_and_upload_and_a_bad_file_loses_nothing(visit, tmp_path):
    (tmp_path / "one.onnx").write_bytes(loop.build())
    (tmp_path / "two.onnx").write_bytes(transformer.build())
    (tmp_path / "empty.onnx").touch()
    page = visit()
    page.get_by_role("button", name="Where did this node come from?").click()
    expect(page.locator("#model-title")).to_contain_text("cnn.pb")

    page.keyboard.press("o")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("Path of a model")).to_be_focused()
    dialog.get_by_label("Path of a model").fill(str(tmp_path / "missing.onnx"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("missing.onnx")
    dialog.get_by_label("Path of a model").fill(str(tmp_path / "empty.onnx"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("empty.onnx is empty")
    notice, stepper = page.get_by_role("alert").bounding_box(), page.locator(".stepper").bounding_box()
    assert notice["y"] + notice["height"] < stepper["y"]
    expect(page.locator("#model-title")).to_contain_text("cnn.pb")
    dialog.get_by_label("Path of a model").fill(str(tmp_path / "one.onnx"))
    page.keyboard.press("Enter")
    expect(box(page, "descend")).to_be_visible()

    expect(dialog).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(0)
    page.keyboard.press("o")
    with page.expect_file_chooser() as chooser:
        dialog.locator(".drop-zone").click()
    chooser.value.set_files(tmp_path / "two.onnx")
    expect(page.locator("#model-title")).to_contain_text("two.onnx")


def test_sizes_backend_switches_and_uploaded_arrays_reach_the_run(visit, tmp_path):
    image = np.random.default_rng(0).random((2, 32, 32, 3), np.float32)
    np.savez(tmp_path / "inputs.npz", image=image)
    passlens.load_sample("cnn").compile().run({"image": image}).save(tmp_path / "expect.npz")
    page = settle(visit("?model=sample:cnn&stage=remove_dead_code&tab=run"))
    page.get_by_role("switch", name="Switch fuse off").click()
    expect(box(page, "conv2/batch_norm/FusedBatchNormV3")).to_have_count(1)
    page.get_by_role("button", name="Backend onnxruntime").click()
    page.get_by_role("menuitem", name="numpy The neutral").click()
    expect(page.locator("#backend-label")).to_have_text("numpy")
    settle(page).get_by_label("image.0").fill("5")
    page.click("#run")
    expect(page.locator("#panel .output")).to_contain_text("f32[5,10]")
    expect(page.locator("#panel header")).to_contain_text("on numpy")

    page.get_by_label("image.0").fill("")
    page.get_by_text("Expected outputs, entry point").click()
    for name in ("expect", "inputs"):
        with page.expect_file_chooser() as chooser:
            page.click(f"[data-action=upload][data-value={name}]")
        chooser.value.set_files(tmp_path / f"{name}.npz")
        expect(page.locator(f"input[name={name}]")).to_have_value(re.compile(f"{name}.npz$"))
    page.click("#run")
    expect(page.locator("#panel .callout.good")).to_contain_text("matches")


def test_a_models_text_is_never_markup(visit, tmp_path):
    name = "<img src=x onerror=alert(1)><b id=evil>"
    b = passlens.Builder()
    passlens.load(b.finish(**{name: b.op("Relu", b.input("x", "f32[2]"), name=name)})).compile().export(
        tmp_path / "m.onnx"
    )
    page = settle(visit(f"?model={tmp_path / 'm.onnx'}"))
    page.locator("#graph g.node.op").click()
    expect(page.locator("#panel header")).to_contain_text(name)
    page.click("#run")
    expect(page.locator("#panel .output")).to_contain_text(name)
    expect(page.locator("#evil, img")).to_have_count(0)


def test_typed_settings_outlast_a_change_of_tab_and_stage(visit):
    page = settle(visit("?model=sample:cnn&tab=run"))
    page.get_by_label("image.0").fill("3")
    page.keyboard.press("Tab")
    page.keyboard.type("7")
    page.get_by_role("tab", name="Dot").click()
    assert page.locator(".dot-text").evaluate("text => text.scrollWidth <= text.clientWidth")
    go_to(page, "fuse")
    page.get_by_role("tab", name="Run").click()
    expect(page.get_by_label("Seed")).to_have_value("7")
    page.click("#run")
    expect(page.locator("#panel .output")).to_contain_text("f32[3,10]")
    for part in (page.get_by_label("image.0"), page.get_by_label("Inputs (.npz)"), page.locator("#panel .values")):
        expect(part).to_be_in_viewport()
    assert page.locator("#panel .values").evaluate("text => text.scrollWidth <= text.clientWidth")
    graph = page.locator("#graph").bounding_box()
    assert page.locator("#legend").bounding_box()["y"] >= graph["y"] + graph["height"]


def test_back_undoes_a_jump_and_a_change_of_model(visit):
    page = settle(visit("?model=sample:cnn"))
    go_to(page, "fuse")
    page.get_by_role("button", name="Samples").click()
    page.click("[role=menuitem][data-value='loop']")
    expect(box(page, "descend")).to_be_visible()
    for move, stage in ((page.go_back, "fuse"), (page.go_back, "file"), (page.go_forward, "fuse")):
        move()
        expect(page.locator("#model-title")).to_contain_text("cnn.pb")
        expect(page.locator("#graph")).to_have_attribute("data-stage", str(CNN_STAGES.index(stage)))


def test_a_reload_stops_the_run(visit, server, tmp_path):
    b = passlens.Builder()
    spin = b.nested(lambda _, go, x: [go, x @ x], i="i64[]", go="bool[]", x="f32[400,400]")
    graph = b.finish(y=b.op("Loop", None, np.array(True), np.eye(400, dtype=np.float32), body=spin))
    page = settle(visit(f"?model={server._workspace.hand_over(passlens.load(graph))}"))
    page.click("#run")
    expect(page.locator("#run")).to_contain_text("Stop")
    running = server._workspace._runs.newest_first()[0][1]
    page.reload()
    assert running.done.wait(30)
    assert "cancelled" in running.error


def test_a_dimension_that_a_script_leaves_unnamed_reaches_the_page(visit):
    server = passlens.ui("sample:transformer", port=0, browser=False, block=False, dims={"batch": None})
    page = settle(visit(url=server.url))
    go_to(page, "bind_dims")
    expect(page.locator("#panel .diff .plus").first).to_contain_text("[?,")
    page.close()
    server.stop()


def drop(page, path):
    script = """([name, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], name));
        return data;
    }"""
    page.dispatch_event(
        "body", "drop", {"dataTransfer": page.evaluate_handle(script, [path.name, [*path.read_bytes()]])}
    )


def test_dropped_files_open_and_parts_and_arrays_are_saved(visit, tmp_path):
    (tmp_path / "dropped.onnx").write_bytes(loop.build())
    page = settle(visit("?model=sample:cnn"))
    box(page, "conv1", "cluster").locator("text").click(modifiers=["Shift"])
    scope = parts(download(settle(page), "selection.svg").path().read_bytes())
    assert ("conv1/Relu" in scope, "conv2/Relu" in scope) == (True, False)

    drop(page, tmp_path / "dropped.onnx")
    box(page, "descend").dblclick()
    expect(page.locator("#crumbs")).to_contain_text("descend/body")
    nested = parts(download(settle(page), "graph.svg").path().read_bytes())
    assert ("unfinished" in nested, "descend" in nested) == (True, False)

    expected = passlens.load(tmp_path / "dropped.onnx").compile().run(seed=5)
    np.savez(tmp_path / "inputs.npz", **expected.inputs)
    drop(page, tmp_path / "inputs.npz")
    expect(page.locator("input[name=inputs]")).to_have_value(re.compile("inputs.npz$"))
    page.click("#run")
    for part, arrays in (("inputs", expected.inputs), ("outputs", expected.outputs)):
        with page.expect_download() as started:
            page.get_by_role("button", name=f"Save {part}").click()
        with np.load(started.value.path()) as saved:
            assert saved.keys() == arrays.keys()
            for name, array in arrays.items():
                np.testing.assert_allclose(saved[name], array, rtol=1e-5)
