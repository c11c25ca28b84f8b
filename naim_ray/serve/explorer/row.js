// The form's fields for one row. Each has its `column`, its `node`, and `read()`, which gives its cell or null.
import { el, field, photo, select } from "./dom.js";
import { hinted, numberField, plain } from "./numbers.js";

const MISSING = "(missing)";

function isUnused({ effects }, name) {
  return effects.pruned.includes(name) && !effects.terms.some((term) => term.kind === "text_pair" || term.axes?.some((axis) => axis.name === name));
}

function columnField(model, { name, kind, levels, unit }) {
  const range = Object.hasOwn(model.ranges, name) && model.ranges[name];
  const span = range && `${range.map((end) => (kind === "date" ? end : plain(end))).join(" to ")}${unit ? ` ${unit}` : ""}`;
  const isExposure = name === model.scale.exposure;
  const hint = span ? `Training range: ${span}` : isExposure ? "The exposure, which multiplies the prediction" : isUnused(model, name) ? "Has no effect" : "";
  if (kind === "numeric") {
    const isOutside = (value) => range && value !== null && (value < Number(plain(range[0])) || value > Number(plain(range[1])));
    const help = (value) => (isOutside(value) ? el("span", { class: "inconclusive" }, `Outside the training range: ${span}`) : hint);
    const { node, value } = numberField(name, isExposure ? { value: 1, required: true } : { placeholder: MISSING }, {}, help);
    return { column: name, node, read: value };
  }
  const control = kind === "date" ? el("input", { type: "date" }) : select([["", MISSING], ...levels]);
  return { column: name, node: hinted(name, control, hint), read: () => control.value || null };
}

function blockField({ column, kind }) {
  if (kind === "image") return { column, isPhoto: true, ...photo(`${column}: drop a photo, or choose one`) };
  if (kind === "images") return { column, isPhoto: true, ...photo(`${column}: drop photos, or choose some`, true) };
  const box = el("textarea", { rows: 3, placeholder: kind === "codes" ? "[0.1, 0.2, …]" : "" });
  return { column, node: field(column, box), read: () => box.value || null };
}

export const rowFields = (model) => [...model.columns.map((column) => columnField(model, column)), ...model.blocks.map(blockField)];
