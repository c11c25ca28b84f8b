// The form's fields for one row. Each has its `column`, its `node`, and `read()`, which gives its cell or null.
import { el, field, photo, select } from "./dom.js";
import { hinted, numberField, plain } from "./numbers.js";

const MISSING = "(missing)";

function isUnused({ effects }, name) {
  return effects.pruned.includes(name) && !effects.terms.some((term) => term.kind === "text_pair" || term.axes?.some((axis) => axis.name === name));
}

/** Returns the value that the model uses in place of one beyond the end of the column's curve, or else null. */
function countedAs({ effects }, name, value) {
  const knots = effects.terms.find((term) => term.name === name)?.x;
  if (!knots || value === null) return null;
  const counted = Math.min(Math.max(value, knots[0]), knots.at(-1));
  return plain(counted) === plain(value) ? null : counted;
}

const DAY_MS = 86_400_000;

function columnField(model, { name, kind, levels, unit }) {
  const range = Object.hasOwn(model.ranges, name) && model.ranges[name];
  const span = range && `${range.map((end) => (kind === "date" ? end : plain(end))).join(" to ")}${unit ? ` ${unit}` : ""}`;
  const isExposure = name === model.scale.exposure;
  const hint = span ? `Training range: ${span}` : isExposure ? "The exposure, which multiplies the prediction" : isUnused(model, name) ? "Not used: the data gave too little evidence of an effect" : "";
  if (kind === "numeric") {
    const isOutside = (value) => range && value !== null && (value < Number(plain(range[0])) || value > Number(plain(range[1])));
    function help(value) {
      const counted = countedAs(model, name, value), instead = counted === null ? "" : ` It counts as ${plain(counted)}.`;
      if (isOutside(value)) return el("span", { class: "inconclusive" }, `Outside the training range: ${span}.${instead}`);
      return instead ? el("span", { class: "inconclusive" }, `Too few training rows lie this far out.${instead}`) : hint;
    }
    const { node, value } = numberField(name, isExposure ? { value: 1, required: true } : { placeholder: MISSING }, {}, help);
    return { column: name, node, read: value };
  }
  const control = kind === "date" ? el("input", { type: "date" }) : select([["", MISSING], ...levels]);
  const node = hinted(name, control, hint);
  function check() {
    const counted = countedAs(model, name, control.value ? control.valueAsNumber / DAY_MS : null);
    const day = counted === null ? control.value : new Date(counted * DAY_MS).toISOString().slice(0, 10);
    node.lastChild.replaceChildren(day === control.value ? hint : el("span", { class: "inconclusive" }, `${hint}. Too few rows lie this far out, so it counts as ${day}.`));
  }
  if (kind === "date") control.addEventListener("input", check);
  return { column: name, node, read: () => control.value || null };
}

function blockField({ column, kind }) {
  if (kind === "image") return { column, isPhoto: true, ...photo(`${column}: drop a photo, or choose one`) };
  if (kind === "images") return { column, isPhoto: true, ...photo(`${column}: drop photos, or choose some`, true) };
  const box = el("textarea", { rows: 3, placeholder: kind === "codes" ? "[0.1, 0.2, …]" : "" });
  return { column, node: field(column, box), read: () => box.value || null };
}

export const rowFields = (model) => [...model.columns.map((column) => columnField(model, column)), ...model.blocks.map(blockField)];
