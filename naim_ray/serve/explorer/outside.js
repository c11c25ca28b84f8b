// The fields of a job that audits somebody else's model.
import { api } from "./api.js";
import { attempt, el, field, select } from "./dom.js";
import { numberField } from "./numbers.js";

const EDITS = ["mirror", "blur", "brightness", "grey", "compression", "crop"];

export function editChoice() {
  const boxes = EDITS.map((value) => el("input", { type: "checkbox", value }));
  const chosen = () => boxes.filter(({ checked }) => checked).map(({ value }) => value);
  const node = el("fieldset", {}, el("legend", {}, "Edits of the photos to test"), boxes.map((box) => el("label", { class: "check" }, box, box.value)));
  return { node, read: () => (chosen().length > 0 ? { edits: chosen() } : {}) };
}

const filled = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null && value.length !== 0));

function fields() {
  const system = select([["", "(a column of scores)"]]), edits = editChoice();
  const [image, scores, target, attributes] = ["(the only one)", "(call the system)", "(none)", "gender, age"].map((placeholder) => el("input", { size: 14, placeholder }));
  const [threshold, cutOff] = [numberField("Threshold, in the scores' units", { placeholder: "(none)" }, { min: 0 }), numberField("Cut-off", { placeholder: "(none)" })];
  attempt(async () => {
    const { systems } = await api("v1/systems");
    system.prepend(...systems.map(({ name }) => el("option", { value: name }, name)));
    system.selectedIndex = 0;
  });
  const read = () => ({
    ...filled({ system: system.value }),
    data: filled({ image: image.value.trim(), target: target.value.trim() }),
    audit: {
      ...edits.read(),
      ...filled({
        scores: scores.value.trim(), threshold: threshold.value(), cut_off: cutOff.value(),
        attributes: attributes.value.split(",").map((name) => name.trim()).filter(Boolean),
      }),
    },
  });
  const nodes = [field("System", system), field("Photo column", image), field("Column of scores", scores), field("Column of outcomes", target), field("Attributes", attributes)];
  return { nodes: [...nodes, threshold.node, cutOff.node, edits.node], read };
}

/** The fields are made when they are first shown, and leave the form while another kind of job is chosen. */
export function outsideOptions() {
  const node = el("div", { class: "contents" });
  let made = null;
  return { node, show: (isShown) => node.replaceChildren(...(isShown ? (made ??= fields()).nodes : [])), read: () => made.read() };
}
