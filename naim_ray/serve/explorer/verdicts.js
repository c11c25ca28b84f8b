// The state and verdict of a run, for jobs, schedules and audits. Every colour comes with a word.
import { el, note, number, signed } from "./dom.js";

const SHAPES = { pass: "●", fail: "▲", inconclusive: "◆" }; // as in a trend

export const verdict = (name) =>
  el("span", { class: `verdict ${name ?? ""}` }, name && el("span", { "aria-hidden": "true" }, `${SHAPES[name]} `), name ?? "no policy");

/** Shows a run's state. A finished audit may have failed its policy, so its verdict decides the colour. */
export function outcome(state, isAudit, name, notices = []) {
  const done = notices.length ? el("span", { class: "inconclusive" }, `done, with ${notices.length} ${notices.length > 1 ? "warnings" : "warning"}`) : "done";
  if (state === "done" && isAudit) return el("span", {}, done, ", verdict: ", verdict(name));
  return state === "done" && notices.length ? done : el("span", { class: state }, state);
}

export const warnings = (texts = []) => texts.length > 0 && el("ul", { class: "warnings" }, texts.map((text) => el("li", {}, text)));

/** Writes a change on a log or logit scale in a form such as "+3.1 %" or "× 21". */
export function relative(change) {
  const rounded = (value) => Number(value.toPrecision(Math.abs(change) < 0.6 ? 2 : 3));
  return change >= Math.LN2 ? `×\u00a0${number(rounded(Math.exp(Math.min(change, 30))))}` : `${signed(rounded(100 * Math.expm1(change)))}\u00a0%`;
}

/** If the model has no attributes, says why, and how to get some. */
export const noDirections = (model) =>
  model.model && !model.attributes.length && note(model.directions_note.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part)));
