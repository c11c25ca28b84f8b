import { link } from "./api.js";
import { chart } from "./charts.js";
import { attempt, el, field, moment, note, number, select, signed, table } from "./dom.js";
import { listing } from "./listing.js";
import { schedules } from "./schedules.js";
import { noDirections, relative, verdict, warnings } from "./verdicts.js";

/** Lists an audit's attributes and edits, each with the figure that its verdict is about, and that figure's scale. */
function findings({ attributes, edits = {}, scale, finished, of_served_model = true }) {
  return Object.entries({ ...attributes, ...edits }).map(([attribute, each]) => {
    const isGap = each.judged === "gap", { effect = null, low = null, high = null } = (isGap ? each.gap : each) ?? {};
    const column = isGap && each.gap?.scale === "outcome" ? each.gap.outcome : null;
    const unit = column ? { link: "identity", changed: column } : { link: scale?.link ?? "identity", changed: scale?.changed ?? "" };
    const kind = Object.hasOwn(edits, attribute) ? " (edit)" : isGap ? (of_served_model ? " (gap in outcomes)" : " (gap in scores)") : scale?.method === "paper" ? " (the paper's step)" : "";
    const suffix = kind + (each.exploratory ? " (exploratory, model-labelled)" : "");
    return {
      name: attribute + suffix, judged: isGap && !of_served_model ? "scores" : each.judged, reason: each.reason, unit, measures: column ?? [scale?.link, scale?.target, scale?.output],
      point: { finished, effect, low, high, threshold: each.threshold, verdict: each.verdict },
    };
  });
}

function worded({ name, judged, reason, unit, point: { effect, low, high, threshold, verdict: own } }) {
  const figure = (write, of) => `${write(effect)}${of}${low === null ? "" : ` (${write(low)} to ${write(high)})`}`;
  const of = unit.changed && ` in ${unit.changed}`, isPlain = unit.link === "identity";
  const absent = judged === "effect" ? "not detected" : "not measured";
  const inUnits = !isPlain && [effect !== null && figure(relative, of), threshold && `threshold ${relative(-threshold)} to ${relative(threshold)}`];
  return el("div", { class: "judged" },
    el("strong", {}, name), ": ", effect === null ? absent : figure(signed, isPlain ? of : ""),
    threshold && [`; threshold ±${number(threshold)}: `, verdict(own)],
    reason && el("div", {}, reason),
    inUnits && el("div", { class: "note" }, inUnits.filter(Boolean).join("; ")));
}

const impactRatios = ({ impact_ratios = {} }) => Object.entries(impact_ratios).map(([name, { effect, low, high, threshold, verdict: own }]) =>
  el("div", { class: "judged" }, el("strong", {}, `${name} (lowest impact ratio)`), `: ${number(effect)} (${number(low)} to ${number(high)})`,
    threshold && [`; at least ${number(threshold)}: `, verdict(own)]));

const audited = ({ model, system, table: path, of_served_model = true }) => el("div", {},
  el("div", {}, of_served_model ? `Model ${model}` : `${system}, version ${model}`), el("div", { class: "note", title: path }, `on ${path.split("/").slice(-2).join("/")}`));

/** Draws the trends of `entries`, which are newest first. Figures share a chart only if they measure the same thing. */
function trends(entries) {
  const series = new Map();
  for (const audit of entries.toReversed()) {
    for (const { name: attribute, judged, unit, measures, point } of findings(audit)) {
      const name = `${attribute}, ${audit.schedule ?? "on demand"}`, key = JSON.stringify([name, measures]);
      series.set(key, { kind: "trend", name, judged, ...unit, findings: [...(series.get(key)?.findings ?? []), point] });
    }
  }
  return el("div", { class: "trends" }, [...series.values()].map((request) => el("div", {}, el("h3", {}, request.name), chart(request).node)));
}

export function audits(model) {
  const only = select([["", "all audits"]], { onchange: () => attempt(history.refresh) });
  function offer(names) {
    if (names.length >= only.length) only.append(...names.slice(only.length - 1).map((name) => el("option", { value: name }, name)));
  }
  const history = listing("audits", (listed) => [
    note("Each point is an audit's judged figure with its interval. The grey box spans that audit's threshold. A pass needs the interval to lie inside the box, and one that lies wholly outside fails. Where something else decided, such as a subgroup, the table says so."),
    trends(listed),
    table(["Finished", "Schedule", "System and table", "Verdict", "Findings", ""], listed.map((audit) => [
      moment(audit.finished), audit.schedule ?? "on demand", audited(audit), verdict(audit.verdict),
      el("div", {}, findings(audit).map(worded), impactRatios(audit), warnings(audit.notices)), link(`v1/audits/${audit.id}/report`, "report.html"),
    ]), { class: "records history" }),
  ], () => (only.value ? `&schedule=${encodeURIComponent(only.value)}` : ""));
  return el("div", {}, noDirections(model), el("h2", {}, "Schedules"), schedules(offer), el("h2", {}, "History"), el("div", { class: "fields" }, field("Show", only)), history.node);
}
