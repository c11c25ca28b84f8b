import { chart, valueTable } from "./charts.js";
import { outputChoice, scaleChoice } from "./choices.js";
import { contrast } from "./contrast.js";
import { bringIntoView, el, note, number, shares } from "./dom.js";
import { relative } from "./verdicts.js";

function guide(term, model, everyClass) {
  if (term.kind === "image") return note("To see what moves it, open ", el("a", { href: "#traits" }, "Traits"), " or draw an ", el("a", { href: "#paths" }, "image path"), ".");
  const pointing = "Point at the chart for its values.";
  if (term.kind === "location") return note(everyClass && "The map shows the class that the location moves most. ", pointing);
  if (term.axes) {
    return note("The chart shows what the two add together, beyond their own effects. Red raises the prediction and blue lowers it. ",
      everyClass && "It shows the class that it moves most. ", pointing);
  }
  const bands = term.low && (everyClass ? "Choose one class for its 95 % interval. " : `The ${term.density ? "band" : "black line"} is a 95 % interval. `);
  const density = term.x && term.density && "The grey bars show where the training rows lie. ";
  return note(bands, density, pointing, term.x && model.effects.no_bands && ` ${model.effects.no_bands}`);
}

function leftOut({ effects: { pruned, missable = {} }, link }) {
  const size = (value) => (link === "identity" ? number(Number(value.toPrecision(2))) : relative(value).replace("+", ""));
  const names = pruned.map((name) => (Object.hasOwn(missable, name) ? `${name} (${size(missable[name])})` : name));
  const sizes = Object.keys(missable).length > 0 && " In brackets is the size of an effect that could have been missed.";
  return note(`Left out, with too little evidence of an effect of their own: ${names.join(", ")}.`, sizes);
}

export function effects(model) {
  const terms = [...model.effects.terms].sort((a, b) => b.importance - a.importance);
  if (!terms.length) return note("No column has an effect in this model.");
  const title = el("h2"), shown = el("div"), output = outputChoice(model, show, "All classes"), scale = scaleChoice(model, show);
  const detail = el("div", { class: "detail" }, title, el("div", { class: "fields" }, output.node, scale.node), shown);
  const list = shares(terms.map((term) => [term.name, term.importance]), () => (show(), bringIntoView(detail)));
  function show() {
    const term = terms[list.chosen()], request = { kind: "term", name: term.name, output: output.value(), on_link: scale.value() };
    const everyClass = model.classes.length > 0 && request.output === undefined;
    title.textContent = term.name;
    shown.replaceChildren(chart(request, ({ tables }) => [guide(term, model, everyClass), tables.map((each) => valueTable(each))]).node, ...(term.x ? [contrast(model, term, request.output)] : []));
  }
  show();
  const pruned = model.effects.pruned.length > 0 && leftOut(model);
  return el("div", { class: "split" }, el("div", {}, el("h2", {}, "Terms, by share of variance"), list.node, pruned), detail);
}
