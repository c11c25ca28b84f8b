import { api } from "./api.js";
import { columnChoice, outputChoice } from "./choices.js";
import { attempt, el, note, photo, question, table } from "./dom.js";

const jpeg = (file, alt) => el("img", { src: `data:image/jpeg;base64,${file}`, alt });

function gallery(title, files = [], captions = []) {
  const cells = files.map((file, at) => el("figure", {}, jpeg(file, `${at + 1} of ${files.length}. ${title}`), el("figcaption", {}, captions[at])));
  return files.length > 0 && [note(title), el("div", { class: "gallery" }, cells)];
}

function evidence({ pictures: { present = [], absent, rising }, low_end, high_end, name, named_by, phrase }) {
  const captions = [high_end ?? name ?? phrase ?? "higher effect", named_by === "measurement" ? low_end : name || phrase ? "less so" : "lower effect"];
  const pair = (file, at) => el("div", { class: "gallery" }, [file, absent[at]].map((each, side) =>
    el("figure", {}, jpeg(each, `Pair ${at + 1}: ${captions[side]}`), el("figcaption", {}, captions[side]))));
  return present.length > 0 && [
    note("Each pair of photos is as alike as possible, except in this score. Any yellow line outlines where it comes from."),
    el("div", { class: "pairs" }, present.map(pair)),
    gallery("From the lowest scores to the highest", rising),
  ];
}

const trait = (found) => [el("h2", {}, found.title), el("p", {}, el("strong", {}, found.sentence), ` ${found.standing}`), evidence(found)];
const remainder = (found) => [el("h2", {}, "What no name covers"), el("p", {}, found.sentence), evidence(found)];
const answer = (found) => (found.pictures.present ? el("details", {}, el("summary", {}, found.sentence), evidence(found)) : el("p", {}, found.sentence));

export function traits() {
  const node = el("div");
  attempt(async () => {
    const found = await api("v1/traits?pictures=true"), confirmed = found.traits.filter((each) => each.confirmed);
    const findings = confirmed.length > 0 && [el("p", {}, found.lead), el("ul", {}, confirmed.map((each) => el("li", {}, each.sentence)))];
    const asked = found.asked.length > 0 && [el("h2", {}, "Your phrases, each alone"), found.asked.map(answer)];
    node.append(el("div", {}, findings, found.notes.map((text) => note(text)), found.traits.map(trait), found.remainders.map(remainder), asked));
  });
  return node;
}

function explained(found) {
  const similar = (title, own) => gallery(title, own.map((each) => each.image), own.map((each) => each.worth));
  const parts = Object.entries(found.worth);
  return el("div", {},
    el("p", { class: "finding" }, found.sentence),
    el("div", { class: "map" }, jpeg(found.overlay, "The photo, with any map of where its effect comes from")),
    parts.length > 1 && table(["Beside an average photo, it", "Its part"], parts, { class: "values" }),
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
