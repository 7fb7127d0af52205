// Turns a click on a chart, and the keys on one that has the focus, into actions.
window.passlensCharts = (() => {
  const MOVES = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
  const places = new WeakMap();

  // A point carries an action and its key, with a space between them.
  function actionOfPoint(point) {
    const [action, value] = point?.customdata?.match(/^(\w+) (.+)/)?.slice(1) ?? [];
    return value ? { action, value } : null;
  }

  // A cell of a heat map or an image leads to its element in the table.
  function actionOfCell(point) {
    if (!point) return null;
    const axes = Object.entries(document.querySelector(".slice").dataset).filter(([, name]) => name);
    return { action: "set_lens", value: ["mode=table", ...axes.map(([axis, name]) => `${name}=${Math.floor(point[axis])}`)].join(";") };
  }

  // One point for each action, trace by trace.
  function stopsOf(plot) {
    const points = plot.data.flatMap((trace, curveNumber) => [...(trace.customdata ?? [])].map((customdata, pointNumber) => ({ curveNumber, pointNumber, customdata })));
    const seen = new Set();
    return points.filter((point) => actionOfPoint(point) && !seen.has(point.customdata) && seen.add(point.customdata));
  }

  function plotIn(element) {
    const plot = element.matches?.(".walkable") && element.querySelector(".js-plotly-plot");
    return plot?.data ? plot : null;
  }

  // The action for a key, or true if it is done with already.
  function actionOfKey({ target, key, ctrlKey, altKey, metaKey }) {
    const plot = plotIn(target);
    if (!plot || ctrlKey || altKey || metaKey) return null;
    const [stops, here] = [stopsOf(plot), places.get(target) ?? -1];
    if (key === "Enter") return actionOfPoint(stops[here]);
    if (!(key in MOVES) || !stops.length) return null;
    places.set(target, Math.max(0, Math.min(here + MOVES[key], stops.length - 1)));
    const { curveNumber, pointNumber } = stops[places.get(target)];
    const { xaxis = "x", yaxis = "y" } = plot.data[curveNumber];
    window.Plotly.Fx.hover(plot, [{ curveNumber, pointNumber }], xaxis + yaxis);
    return true;
  }

  document.addEventListener("focusout", ({ target }) => {
    if (places.delete(target) && plotIn(target)) window.Plotly.Fx.unhover(plotIn(target));
  });

  return { actionOfPoint, actionOfCell, actionOfKey };
})();
