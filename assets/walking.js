// Does from the keyboard what the mouse does on the drawing.
window.passlensWalking = (() => {
  const PAN = 80;
  const graph = () => document.getElementById("graph");
  const valueOf = (part) => part.id.replace(/^(n\d+)_.*/, "$1");

  // From top to bottom, and in a row from left to right. An open scope comes ahead of its boxes.
  function stops() {
    const parts = [...graph().querySelectorAll("g.node, g.cluster")].filter((part) => /^(sg|[nsv])[0-9a-f]/.test(part.id) && valueOf(part) === part.id);
    const placed = parts.map((part) => {
      const { top, height, left } = part.getBoundingClientRect();
      return { part, y: part.matches(".cluster") ? top : top + height / 2, x: left };
    });
    return placed.sort((a, b) => (Math.abs(a.y - b.y) > 2 ? a.y - b.y : a.x - b.x)).map(({ part }) => part);
  }

  function walk(direction) {
    const [parts, top] = [stops(), graph().getBoundingClientRect().top];
    const here = parts.findIndex((part) => part.matches(".selected"));
    const next = here < 0 ? parts.find((part) => part.getBoundingClientRect().top >= top) : parts[here + direction];
    return next && { action: "walk_to", value: next.id };
  }

  // The action for a key, or true if it is done with already.
  function actionOfKey(event) {
    if (event.target !== document.body || !graph().firstChild) return null;
    const [dx, dy] = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key] ?? [0, 0];
    if (event.ctrlKey && (dx || dy)) return window.passlensPanes.pan(dx * PAN, dy * PAN), true;
    if (event.ctrlKey || event.altKey || event.metaKey) return null;
    if (dy) return walk(-dy);
    const selected = event.key === "Enter" && graph().querySelector(":is(g.node, g.cluster).selected");
    if (!selected) return null;
    return { action: selected.id.startsWith("s") && !event.shiftKey ? "toggle_scope" : "enter", value: selected.id };
  }

  return { actionOfKey };
})();
