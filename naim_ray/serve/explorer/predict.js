import { api } from "./api.js";
import { chart, valueTable } from "./charts.js";
import { scaleChoice } from "./choices.js";
import { el, note, number, perCent, preview, question, shares, table } from "./dom.js";
import { rowFields } from "./row.js";
import { warnings } from "./verdicts.js";

const LEVEL = 0.8, MOST_PHOTOS = 6, LONGEST_LABEL = 200;

function headline({ target, scale }, { prediction, probabilities, low, high }) {
  const amount = (value) => number(value).replace(/^-?/, (sign) => sign + scale.currency);
  const lead = (value, rest) => [el("p", { class: "headline" }, `${target}: `, el("strong", {}, value)), rest && el("p", { class: "finding" }, rest)];
  if (probabilities) return lead(prediction, `The likeliest class, with a probability of ${perCent(probabilities[prediction])}.`);
  if (!scale.classes.length) {
    const apart = (prediction < low || prediction > high) && note("The interval is for one row's own outcome. The prediction sums up many such rows, so it can lie outside, as with a count that is mostly 0.");
    return [lead(amount(prediction), low !== undefined && `${100 * LEVEL} % prediction interval: ${amount(low)} to ${amount(high)}`), apart];
  }
  const [no, yes] = scale.classes;
  return lead(prediction > 0.5 ? yes : no, `The likelier class. The probability of ${target} = ${yes} is ${perCent(prediction)}.`);
}

function photos(fields, row) {
  const own = fields.filter(({ isPhoto }) => isPhoto).flatMap(({ column }) =>
    [row[column] ?? []].flat().slice(0, MOST_PHOTOS).map((src) => el("figure", {}, preview(src, `This row's ${column}`), el("figcaption", {}, column))));
  return own.length > 0 && el("div", { class: "gallery" }, own);
}

function explained(model, fields, row, answer) {
  const { effects, offset, traits, probabilities } = answer;
  const label = (cell) => String(cell ?? "missing").slice(0, LONGEST_LABEL);
  const values = Object.fromEntries(model.columns.map(({ name }) => [name, label(row[name])]));
  const steps = el("div"), below = el("div"), scale = scaleChoice(model, draw);
  const classes = model.classes.length > 0 && shares(model.classes.map((name) => [name, probabilities[name]]), draw, model.classes.indexOf(answer.prediction));
  function draw() {
    const output = classes ? model.classes[classes.chosen()] : undefined;
    const { node, drawn } = chart({ kind: "waterfall", effects, offset, traits, values, output, on_link: scale.value() });
    steps.replaceChildren(node);
    drawn.then((found) => node.parentNode && below.replaceChildren(...(found?.tables ?? []).map((each, at) => valueTable(each, at > 0))));
  }
  draw();
  return [
    headline(model, answer),
    warnings(answer.warnings),
    classes && [note(`Each ${model.target}'s probability. Choose one to follow it in the chart.`), classes.node],
    probabilities && !classes && table([model.target, "Probability"], model.listed_classes.map((name) => [name, perCent(probabilities[name])])),
    scale.node, el("div", { class: "beside" }, steps, photos(fields, row)), below,
    note("The steps describe this model's prediction. They do not say what would happen if an input were changed."),
  ];
}

export function predict(model) {
  const fields = rowFields(model), interval = model.highest_interval >= LEVEL ? LEVEL : null;
  const traits = model.traits.length > fields.filter(({ isPhoto }) => isPhoto).length;
  async function send() {
    const row = Object.fromEntries(await Promise.all(fields.map(async ({ column, read }) => [column, await read()])));
    const { predictions } = await api("v1/predict", "POST", { rows: [row], traits, interval });
    return explained(model, fields, row, predictions[0]);
  }
  return question("Predict", send, fields.map(({ node }) => node), "Type a row to see what each input adds to its prediction.");
}
