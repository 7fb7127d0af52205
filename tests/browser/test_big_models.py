from playwright.sync_api import expect

import passlens
from tests.support.browsing import box, settle
from tests.support.drawn_models import layers


def test_a_row_opens_and_search_and_next_change_reach_into_it(visit, tmp_path):
    passlens.load(layers(300)).compile().export(tmp_path / "deep.onnx", 0)
    page = settle(visit(f"?model={tmp_path / 'deep.onnx'}&stage=remove_no_ops"))
    row = page.locator("#graph g.node.row")
    expect(row).to_contain_text("× 299")
    expect(row).to_contain_text("−1")
    page.keyboard.press("g")
    expect(page.locator("#graph g.node.removed.selected")).to_be_in_viewport()
    expect(page.locator("#legend")).to_contain_text("1 of 2")
    page.fill("#search", "op:add")
    page.get_by_title("Earlier matches").click()
    expect(page.locator("#matches")).to_contain_text("281 to 300 of 300")
    page.locator(".match").last.click()
    expect(box(page, "layer.299/sum")).to_be_in_viewport()
    assert page.locator("#graph g.node").count() < 100


def test_a_switch_keeps_the_focus_while_the_stages_are_redrawn(visit):
    page = settle(visit("?model=sample:cnn"))
    switch = page.locator(".switch[data-stage=fuse]")
    switch.press("Enter")
    expect(switch).to_have_attribute("aria-checked", "false")
    expect(switch).to_be_focused()
