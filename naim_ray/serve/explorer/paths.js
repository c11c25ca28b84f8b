import { api } from "./api.js";
import { chart } from "./charts.js";
import { attempt, el, field, form, note, number, photo, select, signed } from "./dom.js";
import { columnChoice, outputChoice } from "./effects.js";
import { saveFilmstrip } from "./filmstrip.js";
import { noDirections } from "./verdicts.js";

/** A path against an attribute runs to the left. Turned round, its frames and slider lie in the curve's order. */
function rising(path) {
  if (path.t[0] < path.t.at(-1)) return path;
  return Object.fromEntries(Object.entries(path).map(([name, value]) => [name, Array.isArray(value) ? value.toReversed() : value]));
}

function viewer(path, output) {
  const sources = (path.frames ?? []).map((png) => `data:image/png;base64,${png}`);
  const strip = sources.map((src) => el("img", { src, alt: "" }));
  const frame = el("img", { class: "frame", alt: "The picture at this position", hidden: !sources.length });
  const { axis, t, effect, reencoded_effect, far_from_training } = path;
  const request = { kind: "path", axis, t, effect, reencoded_effect, far_from_training, output };
  const curve = chart(request), reading = el("output");
  const slider = el("input", { type: "range", min: 0, max: path.t.length - 1, value: t.indexOf(0), oninput: show });
  function show() {
    const at = slider.valueAsNumber, far = path.far_from_training[at] ? ", far from the training images" : "";
    if (sources.length) frame.src = sources[at];
    strip.forEach((each, i) => each.classList.toggle("chosen", i === at));
    reading.textContent = slider.ariaValueText = `At ${number(path.t[at])}, the effect is ${signed(path.effect[at])}${far}.`;
    curve.view.then((view) => view?.signal("chosen", at).runAsync());
  }
  show();
  const kind = path.frame_kind === "decoded" ? "The pictures are generated." : "This model has no decoder, so the pictures are yours and the nearest training photos.";
  const remark = sources.length > 0 && note(`${kind} The dashed line is their own effect, encoded again: where it leaves the curve, they do not show what moves it.`);
  const caption = `Model ${path.model}.${sources.length ? ` Under each frame, its position and effect. ${kind}` : ""}`;
  const save = el("button", { onclick: () => attempt(() => saveFilmstrip(request, sources, caption, "filmstrip.png")) }, "Save as PNG");
  return el("div", { class: "stack" }, frame, el("div", { class: "strip" }, strip), field("Position", slider), reading, curve.node, el("div", {}, save), remark);
}

export function paths(model) {
  if (!model.image) return note("This model reads no image.");
  const first = photo("From: drop a photo, or choose one"), second = photo("To: a second photo");
  const towards = select([["", "a second photo"], ...model.attributes.map((name) => [name, `the attribute ${name}`])], { onchange: offer });
  const strength = el("input", { type: "number", min: 0.01, max: 10, step: "any", value: 1, required: true });
  const strengthField = field("Strength: how many units to move, up to 10", strength), reverse = el("input", { type: "checkbox" });
  const reverseText = el("span");
  function offer() {
    const alongAttribute = towards.value !== "";
    second.node.hidden = alongAttribute;
    strengthField.hidden = strength.disabled = !alongAttribute;
    reverseText.textContent = alongAttribute ? "Reverse: move against the attribute" : "Reverse: start at the second photo";
  }
  offer();
  const steps = el("input", { type: "number", min: 2, max: model.limits.steps, value: Math.min(9, model.limits.steps), required: true });
  const output = outputChoice(model, () => {}), column = columnChoice(model);
  const status = el("p", { class: "note", role: "status" }, "Move from one photo to another, or along an attribute, and watch the image's effect.");
  const result = el("div");
  async function draw() {
    const [a, b, attribute] = [await first.read(), await second.read(), towards.value];
    if (!a || !(b || attribute)) throw new Error("Choose the photos first.");
    const options = { steps: steps.valueAsNumber, output: model.classes[output.index()], column: column.value() };
    status.textContent = "Drawing. The first path takes longest, because a decoder has to start.";
    try {
      const path = await (attribute
        ? api("v1/manipulate", "POST", { image: a, attribute, strength: strength.valueAsNumber, reverse: reverse.checked, ...options })
        : api("v1/interpolate", "POST", { ...(reverse.checked ? { a: b, b: a } : { a, b }), ...options }));
      result.replaceChildren(viewer(rising(path), options.output));
    } finally {
      status.textContent = "";
    }
  }
  const controls = form("stack", "Draw", draw, first.node, field("Towards", towards), second.node, strengthField,
    el("label", { class: "check" }, reverse, reverseText), field("Steps", steps), column.node, output.node);
  return el("div", { class: "split" }, controls, el("div", {}, status, result, noDirections(model)));
}
