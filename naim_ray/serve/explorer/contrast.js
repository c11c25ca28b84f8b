// The form below a column's chart, which gives the change in the prediction between two of its values.
import { api } from "./api.js";
import { el, field, form, select } from "./dom.js";
import { numberField } from "./numbers.js";

function valueField(label, { kind, levels }, at) {
  if (kind === "numeric") return numberField(label, { required: true });
  const control = kind === "date" ? el("input", { type: "date", required: true }) : select(levels);
  if (kind !== "date") control.selectedIndex = Math.min(at, levels.length - 1);
  return { node: field(label, control), value: () => control.value };
}

export function contrast(model, term, output) {
  const column = model.columns.find(({ name }) => name === term.name);
  const [from, to] = ["From", "To"].map((label, at) => valueField(label, column, at));
  const answer = el("p", { class: "finding", "aria-live": "polite" });
  let edits = 0;
  async function send() {
    const before = edits, { sentence } = await api("v1/contrast", "POST", { column: term.name, a: from.value(), b: to.value(), output });
    if (edits === before) answer.textContent = sentence;
  }
  const controls = form("fields", "Compare", send, from.node, to.node);
  controls.addEventListener("input", () => ((edits += 1), (answer.textContent = "")));
  return el("div", { class: "contrast" }, el("h3", {}, `From one value of ${term.name} to another`), controls, answer);
}
