import { api } from "./api.js";
import { columnChoice, outputChoice } from "./choices.js";
import { attempt, el, note, photo, question, table } from "./dom.js";

const jpeg = (file, alt) => el("img", { src: `data:image/jpeg;base64,${file}`, alt });

function gallery(title, files = [], captions = []) {
  const cells = files.map((file, at) => el("figure", {}, jpeg(file, `${at + 1} of ${files.length}. ${title}`), el("figcaption", {}, captions[at])));
  return files.length > 0 && [note(title), el("div", { class: "gallery" }, cells)];
}

const trait = ({ title, sentence, standing, pictures }) => [
  el("h2", {}, title),
  el("p", {}, el("strong", {}, sentence), ` ${standing}`),
  gallery("These photos show the trait most. Yellow outlines where its score comes from.", pictures.present),
  gallery("Without it", pictures.absent),
  gallery("From least to most", pictures.rising),
];

export function traits() {
  const node = el("div");
  attempt(async () => {
    const found = await api("v1/traits?pictures=true"), confirmed = found.traits.filter((each) => each.confirmed);
    const findings = confirmed.length > 0 && [el("p", {}, found.lead), el("ul", {}, confirmed.map((each) => el("li", {}, each.sentence)))];
    node.append(el("div", {}, findings, found.notes.map((text) => note(text)), found.traits.map(trait)));
  });
  return node;
}

function explained(found) {
  const similar = (title, own) => gallery(title, own.map((each) => each.image), own.map((each) => each.worth));
  const parts = Object.entries(found.worth);
  return el("div", {},
    el("p", { class: "finding" }, found.sentence),
    el("div", { class: "map" }, jpeg(found.overlay, found.map.length ? "The photo, with a map of where its effect comes from" : "The photo")),
    parts.length > 1 && table(["Trait", "Its part"], parts, { class: "values" }),
    found.notes.map((text) => note(text)),
    similar("Similar photos that score higher", found.higher),
    similar("Similar photos that score lower", found.lower),
  );
}

export function onePhoto(model) {
  if (!model.image) return note("This model reads no image.");
  const chosen = photo("Drop a photo, or choose one"), output = outputChoice(model), column = columnChoice(model);
  async function explain() {
    const image = await chosen.read();
    if (!image) throw new Error("Choose a photo first.");
    return explained(await api("v1/explain", "POST", { image, column: column.value(), output: output.value() }));
  }
  return question("Explain", explain, [chosen.node, column.node, output.node], "See what a photo is worth to the model, and why.");
}
