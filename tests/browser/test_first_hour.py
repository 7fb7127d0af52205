import re

from playwright.sync_api import expect

import passlens
from tests.support.browsing import box, settle


def test_the_tour_leads_to_a_finding_and_a_report_that_works_offline(visit, tmp_path):
    page = visit()
    page.get_by_role("button", name="6. Where was the first NaN born?").click()
    expect(page.get_by_role("tab", name="Debug")).to_have_attribute("aria-selected", "true")
    page.locator("#guide").get_by_role("button", name="Next").click()
    expect(page.locator("#guide")).to_contain_text("7 of 7")
    settle(page).keyboard.press("k")
    expect(page.locator("#panel .verdict")).to_contain_text("my_rules", timeout=60_000)
    page.get_by_role("button", name="Export").click()
    with page.expect_download(timeout=60_000) as started:
        page.click("#exports [data-value='report.html']")
    assert started.value.suggested_filename == "wrong_rule-report.html"
    started.value.save_as(tmp_path / "report.html")
    report = visit(url=(tmp_path / "report.html").as_uri())
    report.get_by_role("link", name="See that stage.").click()
    expect(report.locator("section:visible svg")).to_be_visible()
    report.keyboard.press("ArrowLeft")
    expect(report.locator("section:visible h1")).to_have_text("10 fuse")


def test_the_keyboard_selects_folds_and_enters(visit):
    page = settle(visit("?model=sample:cnn"))

    def walk_to(part):
        for _ in range(20):
            page.keyboard.press("ArrowDown")
            if re.search(r"\bselected\b", settle(page).locator(part).first.get_attribute("class")):
                return
        raise AssertionError(f"The selection never reached {part}.")

    walk_to("#graph g.cluster:has(title:text-matches('^conv1'))")
    page.keyboard.press("Enter")
    expect(box(page, "conv1/Relu")).to_have_count(0)
    settle(page).keyboard.press("Enter")
    expect(box(page, "conv1/Relu")).to_have_count(1)
    before = box(page, "conv1/Relu").bounding_box()["y"]
    page.keyboard.press("Control+ArrowDown")
    assert box(page, "conv1/Relu").bounding_box()["y"] < before
    page = settle(visit("?model=sample:loop"))
    walk_to("#graph g.node.op:has(title:text-matches('^descend\\\\s'))")
    page.keyboard.press("Enter")
    expect(page.locator("#crumbs")).to_contain_text("descend/body")


def test_the_keyboard_goes_through_a_chart_and_chooses_a_bar(visit):
    page = settle(visit("?model=sample:cnn&dim=image.0=1&sequences=node&stage=plan_memory&drawer=memory"))
    chart, stage = page.locator("#drawer .walkable"), page.get_attribute("#graph", "data-stage")
    expect(chart.locator(".bars .point").first).to_be_attached()
    chart.focus()
    page.keyboard.press("ArrowRight")
    expect(chart.locator(".hovertext")).to_contain_text("conv1/BiasAdd")
    page.keyboard.press("ArrowRight")
    expect(chart.locator(".hovertext")).to_contain_text("conv1/Relu")
    page.keyboard.press("Enter")
    expect(page.locator("#panel")).to_contain_text("conv1/Relu")
    page.keyboard.press("Escape")
    expect(chart.locator(".hovertext")).to_have_count(0)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#graph")).to_have_attribute("data-stage", str(int(stage) - 1))


def test_another_host_takes_its_token_from_the_printed_address(visit):
    server = passlens.ui("sample:cnn", host="127.0.0.2", port=0, browser=False, block=False)
    try:
        address, token = server.url.split("?")
        page = settle(visit(f"?{token}", address))
        page.click("#run")
        expect(page.locator("#panel .output")).to_contain_text("probabilities")
        assert "token" not in page.url
    finally:
        server.stop()


def test_a_models_text_stays_text_in_charts_lists_and_file_names(visit, tmp_path):
    name = "<a href='x' id=evil>../<b>%{y}</b></a>"
    b = passlens.Builder()
    graph = b.finish(
        **{name: b.op("Sin", b.op("Relu", b.input(f"{name}0", "f32[2]"), name=f"{name}/{name}"), name=name)}
    )
    passlens.load(graph).compile().export(tmp_path / "m.onnx")
    page = settle(visit(f"?model={tmp_path / 'm.onnx'}&stage=plan_memory&sequences=node&drawer=memory"))
    bar = page.locator("#drawer .barlayer .point").first
    expect(bar).to_be_visible()
    page.wait_for_function("document.querySelector('#drawer .js-plotly-plot')?._fullLayout")
    page.evaluate(
        "Plotly.Fx.hover(document.querySelector('#drawer .js-plotly-plot'), [{curveNumber: 0, pointNumber: 0}])"
    )
    expect(page.locator("#drawer .hovertext")).to_contain_text("<b>%{y}</b>")
    page.fill("#search", "evil op:sin")
    expect(page.locator(".match").first).to_contain_text(name)
    page.locator(".match").first.click()
    with page.expect_download() as started:
        settle(page).get_by_role("button", name="Export").click()
        page.click("#exports [data-value='selection.svg']")
    assert re.fullmatch(r"[\w.-]+", started.value.suggested_filename)
    expect(page.locator("#evil, #shell a")).to_have_count(0)
