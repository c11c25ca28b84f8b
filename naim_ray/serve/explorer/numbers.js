// A field for a number. The browser's own drops a typed comma, so that "2,5" would become 25.
import { el, field } from "./dom.js";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
let hints = 0;

/** Writes a number in the form in which it must be typed. */
export const plain = (value) => value.toLocaleString("en", { maximumSignificantDigits: 6, maximumFractionDigits: 0, roundingPriority: "morePrecision", useGrouping: false });

/** Makes a field with a line of help below it, which a screen reader gives with the field. */
export function hinted(label, control, hint) {
  const help = el("small", { id: `hint-${(hints += 1)}` }, hint);
  control.setAttribute("aria-describedby", help.id);
  return el("div", { class: "hinted" }, field(label, control), help);
}

function problem(text, { min = -Infinity, max = Infinity, whole = false }) {
  const value = Number(text);
  if (text.includes(",")) return "A comma could mean decimals or thousands. Write 2.5, or 2500.";
  if (!NUMBER.test(text) || !Number.isFinite(value)) return "Write a number, such as 2.5.";
  if (whole && !Number.isInteger(value)) return "Write a whole number.";
  return value < min ? `Write ${min} or more.` : value > max ? `Write ${max} or less.` : "";
}

/** Makes a number field, whose `value()` is the number or null. A text that breaks the `rules` stops the form with a message.
 *
 * `hint` makes the line of help from that value.
 */
export function numberField(label, attributes = {}, rules = {}, hint = () => "") {
  const input = el("input", { class: "number", autocomplete: "off", spellcheck: "false", oninput: check, ...attributes });
  const node = hinted(label, input), text = () => input.value.trim().replaceAll("−", "-");
  const value = () => (text() && !problem(text(), rules) ? Number(text()) : null);
  function check() {
    const wrong = text() || input.required ? problem(text(), rules) : "";
    input.setCustomValidity(wrong);
    input.ariaInvalid = Boolean(wrong);
    node.lastChild.replaceChildren(wrong ? el("span", { class: "failed" }, wrong) : hint(value()));
  }
  check();
  return { node, value };
}
