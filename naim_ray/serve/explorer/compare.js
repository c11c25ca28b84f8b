// Which of several photos of one row goes with the higher outcome, and why.
import { api } from "./api.js";
import { columnChoice, outputChoice } from "./choices.js";
import { el, note, photo, preview, question, table } from "./dom.js";
import { rowFields } from "./row.js";

/** Returns the fields of the columns that have a pair with a photo. No other column changes a difference. */
function pairedFields(model) {
  const photos = model.blocks.filter(({ kind }) => kind.startsWith("image")).map(({ name }) => name);
  const pairs = model.effects.terms.map(({ axes = [] }) => axes.map(({ name }) => name)).filter((names) => names.some((name) => photos.includes(name)));
  return rowFields(model).filter(({ column, isPhoto }) => !isPhoto && pairs.flat().includes(column));
}

function compared(found, images) {
  const names = [found.name, ...found.against.map(({ name }) => name)];
  const reasons = ({ name, sentence, worth }) => [
    el("p", { class: "finding" }, sentence),
    Object.keys(worth).length > 1 && table([`Beside ${name}, ${found.name}`, "Its part"], Object.entries(worth), { class: "values" }),
  ];
  return [
    el("div", { class: "gallery" }, images.map((src, at) => el("figure", {}, preview(src, names[at]), el("figcaption", {}, names[at])))),
    found.against.map(reasons),
    found.notes.map((text) => note(text)),
  ];
}

export function compare(model) {
  if (!model.image) return note("This model reads no image.");
  const first = photo("Your photo: drop it, or choose it"), others = photo("The photos to compare it with", true);
  const output = outputChoice(model), column = columnChoice(model), fields = pairedFields(model);
  async function send() {
    const images = [await first.read(), ...(await others.read())];
    if (!images[0] || images.length < 2) throw new Error("Choose your photo, and at least one to compare it with.");
    const row = fields.length ? Object.fromEntries(fields.map((each) => [each.column, each.read()])) : null;
    return compared(await api("v1/compare", "POST", { images, row, column: column.value(), output: output.value() }), images);
  }
  const controls = [first.node, others.node, ...fields.map(({ node }) => node), column.node, output.node];
  return question("Compare", send, controls, "See which photo goes with the higher outcome, how sure that is, and why.");
}
