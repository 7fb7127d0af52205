import re
from threading import Event

import pytest
from playwright.sync_api import expect

import passlens
from tests.support.browsing import box, settle
from tests.support.copies import write_both


def test_the_sample_plugins_wrong_rule_is_found_and_cured(visit):
    page = settle(visit("?model=sample:wrong_rule"))
    verdict = page.locator(".verdict")
    page.get_by_role("button", name="Verify").click()
    expect(verdict).to_contain_text("my_rules changes the outputs")
    expect(page.locator("#caption")).to_contain_text("my_rules · rewrite 3 of 6: pool_before_scaling")
    expect(page.locator("#stages .step.current")).to_contain_text("block2/pool")
    expect(box(page, "block2/scale")).to_contain_text("culprit")
    expect(box(page, "block2/scale")).to_be_in_viewport()
    expect(page.locator("#error-chart .ytick")).to_contain_text(["file", "my_rules"])

    page.get_by_role("button", name="Switch pool_before_scaling off").click()
    expect(verdict.locator(".good")).to_contain_text("matches the untouched model")
    assert "off=pool_before_scaling" in page.url


def test_two_panes_share_their_selection_and_pan_together(visit, tmp_path):
    original, copy = write_both(tmp_path)
    page = settle(visit(f"?model={original}"))
    page.get_by_role("button", name="Side by side").click()
    page.get_by_role("menuitem", name="A second model").click()
    page.get_by_label("Path of the second model").fill(copy)
    page.keyboard.press("Enter")
    expect(page.locator("#panel .difference").first).to_contain_text("three/extra")

    own, theirs = box(page, "middle/squash"), box(page, "two/n3", pane="other-graph")
    theirs.click()
    for node in (own, theirs):
        expect(node).to_have_class(re.compile("selected"))
    expect(page.locator("#panel .pair")).to_contain_text("middle/squashtwo/n3")

    before = [node.bounding_box()["y"] for node in (settle(page) and own, theirs)]
    page.mouse.down()
    page.mouse.move(theirs.bounding_box()["x"], before[1] - 100)
    page.mouse.up()
    moves = [node.bounding_box()["y"] - y for node, y in zip((own, theirs), before, strict=True)]
    assert moves[1] < -90
    assert moves[0] == pytest.approx(moves[1], abs=30)


def test_a_long_check_shows_its_progress_and_can_be_cancelled(visit, tmp_path):
    released = Event()

    @passlens.kernel("Tanh", backend="slow")
    def stuck(x):
        released.wait(60)
        return x

    own = passlens.ui(write_both(tmp_path)[0], port=0, browser=False, block=False, plugins=[stuck], backend="slow")
    try:
        page = settle(visit(url=own.url))
        page.get_by_role("button", name="Verify").click()
        expect(page.locator("#checking")).to_contain_text(re.compile("Checking: .*run"))
        page.keyboard.press("ArrowRight")
        expect(page.locator("#graph")).to_have_attribute("data-stage", "1")
        ((_, job),) = own._workspace.checks._checks.newest_first()

        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("#checking")).to_be_hidden()
        expect(page.locator("#panel")).to_contain_text("Runs each stage")
        released.set()
        assert job.done.wait(15)
        assert (job.was_cancelled, job.report) == (True, None)
        page.close()
    finally:
        released.set()
        own.stop()
