// The service makes every chart's Vega-Lite spec, and the text of its values. This module only shows them.
import { api } from "./api.js";
import { el, note, table } from "./dom.js";

const WIDEST = 720, FEW_ROWS = 12;

/** Makes a table of values. A long one gets a search field, which the reports' script handles. */
export function valueTable({ title, header, rows }, open = true) {
  const search = rows.length > FEW_ROWS && el("input", { type: "search", placeholder: "Search", "aria-label": `Search ${title.toLowerCase()}` });
  const cells = rows.map(([name, ...values]) => [name, ...values.map((text) => text.replace(/ (?=%|points)|(?<= to) /g, "\u00a0"))]);
  return el("details", { open }, el("summary", {}, title), search, el("div", { class: "scroll", tabindex: 0 }, table(header, cells, { class: "values" })));
}

async function draw(node, request, below) {
  const [answer] = await Promise.all([api("v1/charts", "POST", request), import("./vega.js")]);
  const { spec, caption, baseline } = answer, chart = el("div");
  const width = Math.max(Math.min(node.clientWidth, WIDEST), spec.width); // on a phone it is shrunk whole, as in a report
  // `ast` has Vega interpret its expressions, since the page's policy forbids compiling them.
  // The reports' script shows the values under a pointer; Vega's own tooltip would ignore a touch.
  const options = { ast: true, renderer: "svg", actions: false, tooltip: () => {}, width };
  const { view } = await vegaEmbed(chart, spec, options);
  node.replaceChildren(el("div", {},
    baseline && el("p", { class: "baseline" }, baseline),
    el("div", { role: "img", "aria-label": spec.description }, chart), caption && note(caption), below(answer)));
  return { view, tables: answer.tables };
}

/** Returns a node that fills itself with the chart, and with what `below` makes of the service's answer.
 *
 * `drawn` is a promise of its Vega `view` and its `tables`, or of nothing if it failed.
 */
export function chart(request, below = () => null) {
  const node = el("div", { class: "chart" }, note("Drawing…"));
  return { node, drawn: draw(node, request, below).catch((error) => node.replaceChildren(note(`No chart: ${error.message}`))) };
}
