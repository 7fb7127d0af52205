// Puts the server's components into their hosts, and leaves alone those that have not changed.
// Dash does some work for every component that it holds, on every update. So a host of the class "plain", which gets
// only HTML components, is filled without it. Text becomes text nodes: no markup is ever parsed.
window.passlensParts = (() => {
  const known = new Map();

  function attributesOf({ children, className, key, style, ...rest }) {
    const given = Object.entries({ ...rest, class: className }).filter(([, value]) => (value ?? false) !== false);
    return new Map(given.map(([name, value]) => [name, value === true ? "" : String(value)]));
  }

  // Elements are reused, so that the focus and the mouse stay on them.
  function fill(host, children) {
    const wanted = [children].flat(Infinity).filter((child) => child !== null && child !== undefined && child !== "");
    wanted.forEach((child, place) => {
      const present = host.childNodes[place];
      const node = typeof child === "object" ? element(child, present) : document.createTextNode(child);
      if (!present) host.append(node);
      else if (node !== present && !node.isEqualNode(present)) present.replaceWith(node);
    });
    while (host.childNodes.length > wanted.length) host.lastChild.remove();
  }

  function element({ type, props }, present) {
    const node = present?.localName === type.toLowerCase() ? present : document.createElement(type);
    const attributes = attributesOf(props);
    for (const name of node.getAttributeNames()) if (!attributes.has(name)) node.removeAttribute(name);
    for (const [name, value] of attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    Object.assign(node.style, props.style);
    fill(node, props.children);
    return node;
  }

  return function show(parts) {
    for (const [id, children] of Object.entries(parts ?? {})) {
      const [text, host] = [JSON.stringify(children), document.getElementById(id)];
      if ((known.get(id) ?? "null") === text) continue;
      known.set(id, text);
      if (host?.classList.contains("plain")) fill(host, children);
      else window.dash_clientside.set_props(id, { children });
    }
  };
})();
