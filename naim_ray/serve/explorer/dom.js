// Elements are built node by node, so a column's name or a job's error is only ever text.

export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""));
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
  value.toLocaleString("en", Math.abs(value) >= 1000 ? { maximumFractionDigits: 0, useGrouping: "min2" } : { maximumSignificantDigits: 4 });
/** Writes a share of 1 as a percentage. A share near 0 or 1 is not rounded to either. */
export function perCent(share) {
  const value = 100 * share;
  if (Math.min(value, 100 - value) < 0.01) return value < 50 ? "under 0.01\u00a0%" : "over 99.99\u00a0%";
  return `${Number(value.toPrecision(value < 10 ? 2 : value < 99 ? 3 : 4))}\u00a0%`;
}
export const signed = (value) => (value > 0 ? "+" : "") + number(value);
/** Writes a time in UTC, as do the charts, the reports and the ids of jobs. */
export const moment = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;

/** Makes a button for each [name, share of 1], filled as far as its share. One is pressed, and `chosen()` gives its index. */
export function shares(entries, onchoice, chosen = 0) {
  const buttons = entries.map(([name, share], index) =>
    el("button", { style: `--share: ${100 * share}%`, onclick: () => (press(index), onchoice()) }, el("span", {}, name), el("span", {}, perCent(share))));
  function press(index) {
    chosen = index;
    buttons.forEach((button, at) => (button.ariaPressed = at === index));
  }
  press(chosen);
  return { node: el("div", { class: "shares" }, buttons), chosen: () => chosen };
}

/** Show or hide fields. A hidden one is disabled too, or its wrong value would stop the form. */
export function reveal(nodes, wanted) {
  for (const node of nodes) {
    node.hidden = !wanted;
    node.querySelectorAll("input, select").forEach((control) => (control.disabled = !wanted));
  }
}

/** Scrolls to an answer that is out of sight, as it may be on a phone or beside a long form. */
export function bringIntoView(node) {
  const { top } = node.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) node.scrollIntoView();
}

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

/** Makes a form. Its button stays focusable while the action runs, so the keyboard keeps its place. */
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

/** Makes a form beside its answer. The answer is removed as soon as the form's inputs change.
 *
 * `ask(say)` gives the answer's nodes, and may `say` why it takes a while.
 */
export function question(label, ask, fields, opening) {
  const answer = el("div", { class: "answer", "aria-live": "polite" }, note(opening));
  let edits = 0, isAsked = false;
  function say(text) {
    answer.replaceChildren(note(text));
    answer.classList.remove("detail");
  }
  async function send() {
    const before = edits;
    isAsked = true;
    say("Working…");
    try {
      const nodes = await ask((text) => edits === before && say(text));
      if (edits !== before) return;
      answer.replaceChildren(el("div", {}, nodes));
      answer.classList.add("detail");
      bringIntoView(answer);
    } catch (error) {
      if (edits === before) say("There is no answer for these inputs.");
      throw error;
    }
  }
  const controls = form("stack", label, send, fields);
  controls.addEventListener("input", () => {
    edits += 1;
    if (isAsked) say(`The inputs have changed. Press ${label} again.`);
    isAsked = false;
  });
  return el("div", { class: "split" }, controls, answer);
}

/** Shows a photo, or "No preview" for a format such as HEIC, which the service reads but a browser cannot show. */
export const preview = (src, alt = "") => el("img", { src, alt, onerror: ({ target }) => target.replaceWith(el("small", {}, "No preview")) });

const dataUrl = (file) => new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onload = () => resolve(reader.result);
  reader.onerror = () => reject(reader.error);
  reader.readAsDataURL(file);
});

/** Makes a file field that also takes dropped photos. `read()` gives a data URL or null; for `multiple`, a list. */
export function photo(label, multiple = false) {
  const previews = el("span");
  const input = el("input", { type: "file", accept: "image/*,.heic", multiple, oninput: show });
  const all = () => Promise.all([...input.files].slice(0, multiple ? Infinity : 1).map(dataUrl));
  const read = async () => (multiple ? all() : ((await all())[0] ?? null));
  async function show() {
    previews.replaceChildren(...(await all()).map((src) => preview(src)));
  }
  function ondrop(event) {
    event.preventDefault();
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }
  const ondragover = (event) => event.preventDefault();
  return { node: el("label", { class: "drop", ondrop, ondragover }, label, input, previews), read };
}
