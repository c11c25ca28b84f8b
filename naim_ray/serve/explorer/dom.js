// Elements are built node by node, so a column's name or a job's error is only ever text.

export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export const note = (...text) => el("p", { class: "note" }, text);
export const field = (label, control) => el("label", {}, label, control);
export const select = (options, attributes = {}) =>
  el("select", attributes, options.map((each) => (Array.isArray(each) ? new Option(each[1], each[0]) : new Option(each, each))));

export function table(heads, rows, attributes = {}) {
  const head = el("tr", {}, heads.map((name) => el("th", { scope: "col" }, name)));
  const body = rows.map((cells) => el("tr", {}, cells.map((cell, at) => el("td", { "data-head": heads[at] }, cell))));
  return el("table", attributes, el("thead", {}, head), el("tbody", {}, body));
}

export const number = (value) =>
  value.toLocaleString("en", Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
export const signed = (value) => (value > 0 ? "+" : "") + number(value);
/** In UTC, as are the charts, the reports and the ids of jobs. */
export const moment = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;

/** Run an action of the user's, and show why if it fails. */
export async function attempt(action) {
  const problem = document.getElementById("problem");
  problem.textContent = "";
  try {
    await action();
  } catch (error) {
    problem.textContent = error.message;
  }
}

/** The button stays focusable while the action runs, so the keyboard keeps its place. */
export function form(kind, label, action, ...fields) {
  const button = el("button", {}, label);
  async function onsubmit(event) {
    event.preventDefault();
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    await attempt(action);
    button.ariaDisabled = "false";
  }
  return el("form", { class: kind, onsubmit }, fields, button);
}

const dataUrl = (file) => new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onload = () => resolve(reader.result);
  reader.onerror = () => reject(reader.error);
  reader.readAsDataURL(file);
});

/** A file field that also takes dropped photos. `read()` gives a data URL or null; for `multiple`, a list. */
export function photo(label, multiple = false) {
  const previews = el("span");
  const input = el("input", { type: "file", accept: "image/*,.heic", multiple, onchange: show });
  const all = () => Promise.all([...input.files].slice(0, multiple ? Infinity : 1).map(dataUrl));
  const read = async () => (multiple ? all() : ((await all())[0] ?? null));
  async function show() {
    previews.replaceChildren(...(await all()).map((src) => el("img", { src, alt: "" })));
  }
  function ondrop(event) {
    event.preventDefault();
    input.files = event.dataTransfer.files;
    show();
  }
  const ondragover = (event) => event.preventDefault();
  return { node: el("label", { class: "drop", ondrop, ondragover }, label, input, previews), read };
}
