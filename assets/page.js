// Turns clicks, keys and files into actions for the server (viz/page/actions/), and does what only a browser can.
(() => {
  const canvas = window.passlensPanes;
  const setProps = (id, props) => window.dash_clientside.set_props(id, props);
  const showParts = (parts) => window.passlensParts(parts);
  const POLL_MS = 200;
  const HEARTBEAT_MS = 30000;
  const AFTER_STEP_MS = 600;
  const PATIENCE_MS = 3000;
  const NOTICE_ID = "only";
  // The browser's Back button undoes these. Steps and clicks on the drawing would flood its history.
  const JUMPS = ["open_model", "tour", "open_uploaded", "reveal", "go_to", "go_to_split", "enter", "choose_signature", "show_in_split", "show_dump", "pin", "unpin_all", "open_choices", "open_mapping", "close_mapping", "switch_tensorflow", "show_links", "walk_links", "set_epochs", "choose_data", "give_rows", "open_sources", "use_stand_ins", "choose_optimizer", "open_second", "close_panes", "show_difference", "show_finding", "apply_cure"];
  const CHOICE_FILES = ["target_file", "pins", "times"];

  // Not randomUUID, which a page on another host than loopback lacks.
  const newToken = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

  let pending = [];
  let sent = 0;
  let view = null;
  let work = {};
  let poll = null;
  // The key of the surroundings that are shown.
  let surrounded = null;
  let shellStyle = "";
  let patience = null;
  let hasNotice = false;
  let isFormEdited = false;
  let editedSources = null;

  // Every answer redraws the Run form, or that of the sources, so what was typed there goes to the server first.
  function keepForm() {
    if (isFormEdited) send({ kind: "keep_form", form: runForm() });
  }

  function send(action) {
    const sources = editedSources;
    editedSources = null;
    if (sources?.isConnected && action.kind !== "give_rows") send({ ...Object.fromEntries(new FormData(sources)), kind: "give_rows" });
    if (action.form) isFormEdited = false;
    else keepForm();
    pending = [...pending, { number: ++sent, action }];
    document.body.classList.add("waiting");
    if (pending.length === 1 && action.kind === "move_debugger" && action.value.startsWith("step")) stepAhead();
    else setProps("actions", { data: pending });
    clearTimeout(patience);
    // Dash keeps quiet when its requests fail.
    patience = setTimeout(() => pending.length && request("_favicon.ico", { cache: "no-store" }), PATIENCE_MS);
  }

  // Dash takes longer to redraw the tab than the step itself takes, so the drawing goes first. A step counts only once.
  async function stepAhead() {
    const asked = pending;
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ pending, view }) };
    const ask = (part) => fetch(`step/${part}`, options).then((response) => response.json()).catch(() => null);
    const marks = await ask("marks");
    // Without marks it needs a new layout, which the server makes while Dash is busy with the tab.
    if (!marks && pending === asked) ask("drawing").then((drawing) => drawing?.answered === sent && showAhead(drawing));
    if (marks && pending === asked) {
      canvas.showStep(marks, sent);
      await new Promise((painted) => (document.hidden ? painted() : requestAnimationFrame(() => setTimeout(painted))));
    }
    if (pending === asked) setProps("actions", { data: pending });
  }

  function showAhead(drawing) {
    setProps("drawn", { data: canvas.show(drawing) });
  }

  // The indented lines after a message's first are its items.
  function withList(message) {
    const tag = (type, children) => ({ namespace: "dash_html_components", type, props: { children } });
    const [first, ...items] = message.split("\n  ");
    return items.length ? tag("Div", [first, tag("Ul", items.map((item) => tag("Li", item)))]) : message;
  }

  function notify(message, color = "red") {
    const notice = { id: NOTICE_ID, message: withList(message), color, autoClose: color === "blue" && 6000, withBorder: true };
    hasNotice = true;
    // Mantine ignores "show" while the notice is up, and "update" while it is not.
    setProps("notice", { sendNotifications: ["show", "update"].map((action) => ({ ...notice, action })) });
  }

  function clearNotice() {
    // The server shows the errors of its callbacks itself.
    if (hasNotice || document.querySelector(".mantine-Notification-root")) setProps("notice", { hideNotifications: [NOTICE_ID] });
    hasNotice = false;
  }

  function runForm() {
    const form = document.querySelector("form.run-form");
    return form ? Object.fromEntries(new FormData(form)) : {};
  }

  async function request(url, options) {
    document.body.classList.add("transferring");
    try {
      const response = await fetch(url, options);
      if (response.ok) return response;
      notify(await response.text());
    } catch {
      notify("The server does not answer. Is passlens still running?");
    } finally {
      document.body.classList.remove("transferring");
    }
  }

  async function upload(files, purpose) {
    if (!files.length) return;
    const body = new FormData();
    for (const file of files) body.append("file", file);
    const paths = await (await request("upload", { method: "POST", body }))?.json();
    if (!paths) return;
    if (purpose === "model") send({ kind: "open_uploaded", value: paths });
    else if (purpose === "second") send({ kind: "open_second_uploaded", value: paths });
    else if (purpose === "mapping") send({ kind: "open_mapping", value: paths[0] });
    else if (purpose === "replacement") send({ kind: "replace_from_file", value: paths[0] });
    else if (purpose === "sources") send({ kind: "open_sources", value: paths[0] });
    else if (purpose === "fed_model") send({ kind: "open_fed_model", value: paths[0] });
    else if (CHOICE_FILES.includes(purpose)) send({ kind: "open_choices", field: purpose, value: paths[0] });
    else send({ kind: "configure", form: { ...runForm(), [purpose]: paths[0] } });
  }

  async function download(name) {
    const response = await request(`export/${name}?${view.query}`);
    if (!response) return;
    const header = (key) => decodeURIComponent(response.headers.get(key));
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: header("X-File-Name") }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    const note = header("X-Note");
    if (note) notify(note, note.includes("\n") ? "yellow" : "blue"); // a list of warnings stays up
    else clearNotice();
  }

  function search(text) {
    if (text !== undefined) setProps("search", { value: text });
    document.getElementById("search").select();
  }

  const inBrowser = {
    fit: () => canvas.fit(),
    zoom: ({ value }) => canvas.zoom(1.3 ** Number(value)),
    search: ({ value }) => search(value),
    export: ({ value }) => download(value),
    show_dialog: ({ value }) => setProps(value, { opened: true }),
    copy: ({ value }) =>
      navigator.clipboard?.writeText(document.querySelector(value).textContent).then(() => notify("Copied.", "blue")) ??
      notify("The browser lets only a page on this machine copy. Select the text instead."),
    upload: ({ value }) => {
      const picker = Object.assign(document.createElement("input"), { type: "file", multiple: ["model", "second"].includes(value) });
      picker.onchange = () => upload(picker.files, value);
      picker.click();
    },
    run: () => send({ kind: "run", token: newToken(), form: runForm() }),
    run_split: ({ value }) => send({ kind: "run_split", token: newToken(), form: runForm(), value }),
    run_file: () => send({ kind: "run_file", token: newToken(), form: runForm() }),
    debug: () => send({ kind: "debug", token: newToken(), form: runForm() }),
    find_nan: () => send({ kind: "find_nan", token: newToken(), form: runForm() }),
    check: ({ value }) => send({ kind: "check", token: newToken(), form: runForm(), value }),
    apply_cure: () => send({ kind: "apply_cure", token: newToken() }),
    reduce: () => send({ kind: "reduce", token: newToken() }),
    debug_to_nan: () => send({ kind: "debug_to_nan", token: newToken() }),
    profile: () => send({ kind: "profile", token: newToken() }),
    step_reading: (step) => send({ kind: "step_reading", token: newToken(), ...step }),
    feed: (form) => send({ kind: "feed", token: newToken(), form }),
    configure: () => send({ kind: "configure", form: runForm() }),
  };

  function perform({ action: kind, ...rest }) {
    if (kind in inBrowser) inBrowser[kind](rest);
    else send({ kind, ...rest });
  }

  // Component libraries add data attributes of their own.
  function actionOf(element) {
    const names = ["action", "value", "field", "name", "stage", "rewrite"].filter((name) => name in element.dataset);
    return Object.fromEntries(names.map((name) => [name, element.dataset[name]]));
  }

  document.addEventListener("click", (event) => {
    const element = event.target.closest("[data-action]:not(form)");
    if (!element) return;
    // After a click with the mouse, the keys should step, and not show a focus ring.
    if (element.closest(".matches .pager")) document.getElementById("search").focus(); // which keeps the list open
    else if (event.detail || element.closest(".matches")) document.activeElement.blur();
    perform(actionOf(element));
  });

  document.addEventListener("submit", (event) => {
    event.preventDefault();
    document.activeElement.blur();
    perform({ ...Object.fromEntries(new FormData(event.target)), action: event.target.dataset.action });
  });

  document.addEventListener("input", ({ target }) => {
    isFormEdited ||= Boolean(target.closest(".run-form"));
    editedSources ??= target.closest("form[data-action=give_rows]");
  });

  document.addEventListener("change", ({ target }) => {
    if (target.closest(".lowering-fields")) send({ kind: "choose_form", fields: { [target.name]: target.value } });
    if (target.closest(".lens-fields")) send({ kind: "set_lens", value: `${target.name}=${target.value}` });
    if (target.closest(".check-fields")) send({ kind: "set_check", field: target.name, value: target.value });
    if (target.closest(".pane-title")) (target.blur(), send({ kind: "show_beside", value: target.value }));
    if (target.closest(".data-fields")) send({ kind: "choose_data", fields: { [target.name]: target.value } });
  });

  // The tab keeps its name, and with it its variables' values, through a reload.
  sessionStorage.passlensTab ??= newToken();
  const restore = () => send({ kind: "restore", value: location.search, tab: sessionStorage.passlensTab });
  window.addEventListener("popstate", restore);
  window.addEventListener("pagehide", () => {
    const tasks = [...new URLSearchParams(view?.query)].filter(([name]) => ["run", "profile", "reading", "feeding", "debug", "nan", "check", "reduction"].includes(name));
    if (tasks.length) navigator.sendBeacon(`leave?${new URLSearchParams(tasks)}`);
  });

  const KEYS = {
    f: { action: "fit" },
    "+": { action: "zoom", value: 1 },
    "=": { action: "zoom", value: 1 },
    "-": { action: "zoom", value: -1 },
    "/": { action: "search" },
    n: { action: "focus" },
    g: { action: "next_change", value: "1" },
    G: { action: "next_change", value: "-1" },
    l: { action: "go_to_split" },
    r: { action: "run" },
    k: { action: "check" },
    "|": { action: "toggle_panes" },
    o: { action: "show_dialog", value: "open-dialog" },
    "?": { action: "show_dialog", value: "keys-dialog" },
    Escape: { action: "leave" },
  };

  function pipelineKey(event) {
    const name = { e: "event", r: "row", s: "reset", p: "epoch" }[event.key.toLowerCase()];
    if (name) return { action: "step_reading", name, value: event.shiftKey ? "-1" : "1" };
    return { l: { action: "show_links" }, 0: { action: "restart_reading" } }[event.key];
  }

  const refreshMatches = () => setProps("search-due", { data: Date.now() });
  document.addEventListener("focusin", ({ target }) => target.id === "search" && refreshMatches());

  function onSearchKey(event) {
    const stops = [document.getElementById("search"), ...document.querySelectorAll(".match")];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) stops[stops.indexOf(event.target) + move]?.focus();
    else if (event.key === "Escape") event.target.blur();
    else if (event.key === "Enter" && event.target === stops[0]) stops[1]?.click();
    else return;
    event.preventDefault();
  }

  function onKey(event) {
    // The function keys work in a field too.
    const isTyping = event.key.length === 1 && event.target.closest("input, textarea, .search");
    const mayDebug = view?.hasModel && !view.isPipeline && !isTyping && !event.altKey && !document.querySelector("[role=dialog], [role=menu]");
    const command = mayDebug && window.passlensDebug.actionOfKey(event);
    if (command) return press(event, command);
    const walk = view?.hasModel && (window.passlensCharts.actionOfKey(event) ?? window.passlensWalking.actionOfKey(event));
    if (walk) return walk === true ? event.preventDefault() : press(event, walk);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest(".search")) return onSearchKey(event);
    if (event.key === "Enter" && event.target.closest(".data-fields, .check-fields input")) return event.target.blur(); // the keys step again
    if (event.target.closest("input:not([type=radio]), textarea, select") || document.querySelector("[role=dialog]")) return;
    if (event.key === "Escape" && event.target.closest(".work") && !document.querySelector("[role=menu]")) return event.target.blur(); // back to the drawing
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const step = direction && { action: event.shiftKey ? "step_rewrite" : "step_stage", value: String(direction) };
    const action = step || (!document.querySelector("[role=menu]") && ((view?.isPipeline && pipelineKey(event)) || KEYS[event.key]));
    if (action) press(event, action);
  }

  function press(event, action) {
    event.preventDefault();
    // A key that is held down must not run ahead of the drawing.
    if (!event.repeat || !document.body.classList.contains("waiting")) perform(action);
  }
  document.addEventListener("keydown", onKey, true);

  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    const files = [...event.dataTransfer.files];
    if (document.querySelector("[role=dialog] form[data-action=open_second]")) return upload(files, "second");
    upload(files, view.hasModel && !view.isPipeline && files.every((file) => /\.npz$/i.test(file.name)) ? "inputs" : "model");
  });

  document.addEventListener("pointerdown", (event) => {
    if (!event.target.matches(".splitter, .grip")) return;
    event.preventDefault();
    const resize = event.target.matches(".grip")
      ? (move) => document.body.style.setProperty("--drawer", `${window.innerHeight - move.clientY - 15}px`)
      : (move) => document.body.style.setProperty("--side", `${window.innerWidth - move.clientX}px`);
    document.addEventListener("pointermove", resize);
    document.addEventListener("pointerup", () => document.removeEventListener("pointermove", resize), { once: true });
  });

  window.passlensMouse.listen(send);

  // Keeps the current row in sight.
  function followLists() {
    for (const list of ["stages", "drawer"].map((id) => document.getElementById(id))) {
      const showCurrent = () => [...list.querySelectorAll(".current")].pop()?.scrollIntoView({ block: "nearest" });
      new MutationObserver(showCurrent).observe(list, { childList: true, subtree: true, attributeFilter: ["class"] });
    }
  }

  function showView(next) {
    if (!next) {
      setTimeout(() => (followLists(), canvas.followSize(), restore()));
      return "shell";
    }
    const [before, after] = [view, next].map((each) => new URLSearchParams(each?.query));
    const differs = (...names) => names.some((name) => before.get(name) !== after.get(name));
    // A click on a list or a chart of these tabs must leave it under the mouse.
    const contents = { check: ["check"], diff: ["stage", "rewrite", "beside"] }[after.get("tab")] ?? ["stage", "rewrite", "select", "run", "variable"];
    if (differs("model", "tab", ...contents)) document.getElementById("panel").scrollTop = 0;
    if (differs("model")) delete document.getElementById("graph").dataset.stage;
    view = next;
    const hasJumped = pending.some((entry) => entry.number <= view.answered && JUMPS.includes(entry.action.kind));
    pending = pending.filter((entry) => entry.number > view.answered);
    document.title = view.title;
    const url = new URL(`?${view.url}`, location).href;
    if (view.hasModel) history[hasJumped && url !== location.href ? "pushState" : "replaceState"](null, "", url);
    else document.body.classList.remove("waiting");
    if (view.hasStepped) schedulePoll(AFTER_STEP_MS); // for a tensor that the panel is still waiting for
    if (view.marks) {
      document.body.classList.toggle("waiting", view.answered < sent);
      canvas.showStep(view.marks, view.answered);
    }
    if (view.notice) notify(view.notice);
    else if (!view.hasStepped || before.has("notice")) {
      clearNotice();
      for (const id of document.querySelector("[role=dialog]") ? ["open-dialog", "second-dialog"] : []) setProps(id, { opened: false });
    }
    showParts(view.parts);
    if (!view.hasStepped && !view.hasFolded && (before.has("drawer") || after.has("drawer"))) setProps("drawer-due", { data: view.answered });
    if (document.activeElement.closest(".search")) refreshMatches();
    else if (differs("model", "stage", "rewrite")) showParts({ matches: null });
    const style = view.hasModel ? `shell has-model${view.isPipeline ? " pipeline" : ""} ${view.panes}`.trim() : "shell empty";
    return style === shellStyle ? window.dash_clientside.no_update : (shellStyle = style);
  }

  function showDrawing(drawing) {
    // A step of the debugger may have overtaken the drawing.
    const latest = view.marks && view.answered > drawing.answered ? { ...drawing, debug: view.marks, answered: view.answered } : drawing;
    document.body.classList.toggle("waiting", latest.answered < sent);
    showParts(drawing.parts);
    return canvas.show(latest);
  }

  // Each answer schedules the next question, so that a slow server is never asked twice at once.
  function followWork({ busy, due, held, parts, surrounded: key, ...states }) {
    surrounded = key;
    showParts(parts);
    if (due && !pending.length) send({ kind: due });
    if (states["run-state"] !== (work["run-state"] ?? "")) keepForm();
    for (const [id, data] of Object.entries(states)) if (data !== (work[id] ?? "")) setProps(id, { data });
    work = states;
    clearTimeout(poll);
    if (busy || held) schedulePoll(busy ? POLL_MS : HEARTBEAT_MS);
  }

  function schedulePoll(delay) {
    clearTimeout(poll);
    poll = setTimeout(() => setProps("poll", { data: { at: Date.now(), surrounded } }), delay);
  }

  // A step of the debugger brings its own panel, which a slower one from before may have replaced.
  function checkPanel({ answered, parts }) {
    showParts(parts);
    if (view.hasStepped && answered < view.answered) setProps("inquiry-state", { data: String(Date.now()) });
  }

  function clickChart(click, id) {
    const { actionOfCell, actionOfPoint } = window.passlensCharts;
    const action = (id === "slice-chart" ? actionOfCell : actionOfPoint)(click?.points[0]);
    if (!action) return;
    setProps(id, { clickData: null }); // so that the same bar can be clicked again
    perform(action);
  }

  window.dash_clientside = { ...window.dash_clientside, passlens: { showParts, showView, showDrawing, followWork, checkPanel, clickChart } };
})();
