export const byId = (id) => document.getElementById(id);

/** Builds an element. Strings among the children become text, never markup. */
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Posts a form's own fields, with its CSRF token, and `extra`. */
export function post(form, extra = {}, url = form.getAttribute("action")) {
  const body = new URLSearchParams({ ...Object.fromEntries(new FormData(form)), ...extra });
  return fetch(url, { method: "POST", body, headers: { Accept: "text/plain" }, redirect: "manual" });
}

export function showProblem(message) {
  Object.assign(byId("problem"), { textContent: message, hidden: !message });
}
