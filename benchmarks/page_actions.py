"""Times what a user does in an open page, from the key or click to the frame that shows all of the answer."""

import random

from playwright.sync_api import Page

# As between two presses of a key.
_REST_MS = 300
_TIMED = """async ([kind, argument]) => {
  const find = (selector) => document.querySelector(selector);
  const graph = find("#graph"), answered = graph.dataset.answered, began = performance.now();
  let isShown = () => graph.dataset.answered !== answered;
  if (kind === "step") {
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: argument, bubbles: true }));
    const name = () => find(".stage.current .name").textContent;
    const isListed = () => find(".stage.current .number").textContent === graph.dataset.stage;
    const isTold = () => graph.dataset.stage === "0" ? find("#panel .tags") : find("#panel h2").textContent === name();
    isShown = () => graph.dataset.answered !== answered && isListed() && isTold();
  } else if (kind === "click") {
    const box = document.getElementById(argument), target = box.querySelector("text");
    for (const type of ["pointerdown", "pointerup"]) target.dispatchEvent(new PointerEvent(type, { bubbles: true }));
    target.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
  } else {
    const field = find("#search");
    field.focus();
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(field, argument);
    field.dispatchEvent(new Event("input", { bubbles: true }));
    isShown = () => find("#matches [data-query]")?.dataset.query === argument;
  }
  while (!isShown()) await new Promise(requestAnimationFrame);
  await new Promise((painted) => setTimeout(painted));
  return performance.now() - began;
}"""


def _timed(page: Page, kind: str, argument: str) -> float:
    page.wait_for_timeout(_REST_MS)
    return page.evaluate(_TIMED, [kind, argument])


def await_passes(page: Page) -> None:
    page.wait_for_selector(".stage")
    page.wait_for_selector(".stage.busy", state="detached")


def steps(page: Page) -> list[float]:
    """From the first stage to the last, each for the first time."""
    return [_timed(page, "step", "ArrowRight") for _ in range(page.locator(".stage").count() - 1)]


def go_to(page: Page, stage: str) -> None:
    label = page.locator(f".stage-label[data-stage={stage}]")
    number = label.locator(".number").inner_text()
    label.click()
    page.wait_for_selector(f"#graph[data-stage='{number}']")


def openings(page: Page, count: int) -> list[float]:
    """Of scopes that were never open. Each walk goes down three levels, and closes them again."""
    chance, times, seen = random.Random(0), list[float](), set[str]()
    way: list[str] = []
    while len(times) < count:
        closed = page.eval_on_selector_all("#graph g.node.scope", "boxes => boxes.map((box) => box.id)")
        fresh = [key for key in closed if key not in seen]
        if len(way) < 3 and closed:
            way.append(key := chance.choice(fresh or closed))
            taken = _timed(page, "click", key)
            times += [taken] * (key not in seen)
            seen.add(key)
            continue
        while way:
            _timed(page, "click", way.pop())
    return times


def searches(page: Page, queries: list[str]) -> list[float]:
    times = [_timed(page, "search", query) for query in queries]
    page.keyboard.press("Escape")
    return times
