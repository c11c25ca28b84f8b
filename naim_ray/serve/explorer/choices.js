// The choices that several views offer.
import { el, field, select } from "./dom.js";

const LINKS = { log: "logarithm", logit: "log odds", softmax: "class scores" };

/** Offers the classes of a multiclass model. With `all`, the first option stands for no class in particular. */
export function outputChoice(model, onchange = () => {}, all = null) {
  const choice = select([...(all ? [all] : []), ...model.classes], { onchange });
  return { node: model.classes.length > 0 && field("Class", choice), value: () => model.classes[choice.selectedIndex - Boolean(all)] };
}

/** Offers the photo columns, if the model has several. */
export function columnChoice(model) {
  const columns = model.blocks.filter(({ kind }) => kind.startsWith("image")).map(({ column }) => column);
  const choice = select(columns);
  return { node: columns.length > 1 && field("Photo column", choice), value: () => choice.value };
}

/** Offers the link scale in place of the target's units, if the two differ. */
export function scaleChoice(model, onchange) {
  const box = el("input", { type: "checkbox", onchange });
  return { node: model.link in LINKS && el("label", { class: "check" }, box, `Link scale (${LINKS[model.link]})`), value: () => box.checked };
}
