import { api } from "./api.js";
import { chart } from "./charts.js";
import { columnChoice, outputChoice, scaleChoice } from "./choices.js";
import { attempt, el, field, note, photo, question, reveal, select } from "./dom.js";
import { saveFilmstrip } from "./filmstrip.js";
import { numberField } from "./numbers.js";
import { noDirections } from "./verdicts.js";

/** Reverses a path that runs against an attribute, so that its frames and slider are in the curve's order. */
function rising(path) {
  if (path.t[0] < path.t.at(-1)) return path;
  return Object.fromEntries(Object.entries(path).map(([name, value]) => [name, Array.isArray(value) ? value.toReversed() : value]));
}

function viewer(model, path, output) {
  const sources = (path.frames ?? []).map((png) => `data:image/png;base64,${png}`);
  const strip = sources.map((src) => el("img", { src, alt: "" }));
  const frame = el("img", { class: "frame", alt: "The picture at this position", hidden: !sources.length });
  const { axis, t, effect, reencoded_effect, far_from_training } = path, scale = scaleChoice(model, draw);
  const request = () => ({ kind: "path", axis, t, effect, reencoded_effect, far_from_training, output, on_link: scale.value() });
  const slider = el("input", { type: "range", min: 0, max: t.length - 1, value: Math.max(t.indexOf(0), 0), oninput: show });
  const shown = el("div"), reading = el("output");
  let curve;
  function draw() {
    curve = chart(request());
    shown.replaceChildren(curve.node);
    show();
  }
  async function show() {
    const at = slider.valueAsNumber, asked = curve, far = far_from_training[at] ? ", far from the training images" : "";
    if (sources.length) frame.src = sources[at];
    strip.forEach((each, i) => each.classList.toggle("chosen", i === at));
    const drawn = await asked.drawn;
    if (!drawn || asked !== curve) return;
    const [{ header, rows }] = drawn.tables;
    const own = sources.length && rows[at][2] ? ` For the picture shown, it is ${rows[at][2]}.` : "";
    reading.textContent = slider.ariaValueText = `At ${rows[at][0]}, the ${header[1].replace("% ", "")} is ${rows[at][1]}${far}.${own}`;
    await drawn.view.signal("chosen", at).runAsync();
  }
  draw();
  const kind = path.frame_kind === "decoded" ? "The pictures are generated." : "This model has no decoder, so the pictures are yours and matched training photos.";
  const shows = path.shown === null ? "" : `They show ${Math.round(100 * Math.max(path.shown, 0))} % of the move. `;
  const guide = sources.length > 0 && note(`${kind} ${shows}The dashed line is the effect of the pictures themselves, encoded again. Where it leaves the curve, the pictures do not show what changes the effect.`);
  const caption = `Model ${path.model}.${sources.length ? ` Under each frame, its position and its own effect. ${kind}` : ""}`;
  const save = el("button", { onclick: () => attempt(() => saveFilmstrip(request(), sources, caption, "filmstrip.png")) }, "Save as PNG");
  // A path follows one class, and a probability would need all of them.
  const switchable = !model.classes.length && scale.node;
  return el("div", { class: "stack" }, frame, el("div", { class: "strip" }, strip), field("Position", slider), reading, switchable, shown, el("div", {}, save), guide);
}

export function paths(model) {
  if (!model.image) return note("This model reads no image.");
  const first = photo("From: drop a photo, or choose one"), second = photo("To: a second photo");
  const towards = select([["", "a second photo"], ...model.attributes.map((name) => [name, `the attribute ${name}`])], { onchange: offer });
  const strength = numberField("Strength: units to move, up to 10. Blank: from absent to present", {}, { min: 0.01, max: 10 });
  const reverse = el("input", { type: "checkbox" }), reverseText = el("span");
  function offer() {
    const alongAttribute = towards.value !== "";
    reveal([second.node], !alongAttribute);
    reveal([strength.node], alongAttribute);
    reverseText.textContent = alongAttribute ? "Reverse: move against the attribute" : "Reverse: start at the second photo";
  }
  offer();
  const most = model.limits.steps, steps = numberField("Steps", { value: Math.min(9, most), required: true }, { min: 2, max: most, whole: true });
  const output = outputChoice(model), column = columnChoice(model);
  async function draw(say) {
    const [a, b, attribute] = [await first.read(), await second.read(), towards.value];
    if (!a || !(b || attribute)) throw new Error("Choose the photos first.");
    const options = { steps: steps.value(), output: output.value(), column: column.value() };
    if (model.image.has_decoder) say("Drawing. The first path takes longest, because a decoder has to start.");
    const path = await (attribute
      ? api("v1/manipulate", "POST", { image: a, attribute, strength: strength.value(), reverse: reverse.checked, ...options })
      : api("v1/interpolate", "POST", { ...(reverse.checked ? { a: b, b: a } : { a, b }), ...options }));
    return viewer(model, rising(path), options.output);
  }
  const fields = [first.node, field("Towards", towards), second.node, strength.node, el("label", { class: "check" }, reverse, reverseText), steps.node, column.node, output.node];
  const opening = "Move from one photo to another, or along an attribute, and watch the image's effect.";
  return el("div", {}, question("Draw", draw, fields, opening), noDirections(model));
}
