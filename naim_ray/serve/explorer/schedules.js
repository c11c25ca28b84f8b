import { el, moment, note, table } from "./dom.js";
import { live } from "./listing.js";
import { outcome, warnings } from "./verdicts.js";

const GRACE_MS = 60_000; // for a browser's clock that runs ahead

function lastRun(run) {
  if (!run) return "none yet";
  const when = run.finished ? moment(run.finished) : `due ${moment(run.due)}`;
  const state = run.state === "failed" ? el("span", { class: "failed" }, "failed to run") : outcome(run.state, true, run.verdict, run.notices);
  return [el("div", {}, state, `, ${when}`), run.error && el("div", {}, run.error), warnings(run.notices)];
}

const row = ({ name, cron, timezone, table: path, system, next_due, late, last_run, error }) => [
  el("div", {}, name, system && note(`of ${system}`)), el("div", {}, el("code", {}, cron), ` in ${timezone}`), path,
  el("div", {}, next_due ? moment(next_due) : "unknown", late && el("span", { class: "failed" }, " overdue")),
  el("div", {}, error ? el("span", { class: "failed" }, error) : lastRun(last_run)),
];

/** Lists the schedules. `named` is told their names. */
export function schedules(named) {
  const isLate = ({ next_due }) => next_due !== null && Date.parse(next_due) < Date.now() - GRACE_MS;
  const read = async (get) => (await get("v1/schedules")).schedules.map((each) => ({ ...each, late: isLate(each) }));
  return live(read, (found) => (named(found.map(({ name }) => name)), found.length
    ? table(["Schedule", "Cron", "Table", "Next due", "Last run"], found.map(row), { class: "records schedules" })
    : note("No audit is scheduled. The setting serve.schedules adds some."))).node;
}
