import { api, link } from "./api.js";
import { attempt, el, field, form, moment, note, reveal, select, table } from "./dom.js";
import { editChoice, outsideOptions } from "./outside.js";
import { listing } from "./listing.js";
import { numberField } from "./numbers.js";
import { noDirections, outcome, relative, warnings } from "./verdicts.js";

function jobRow(job, refresh) {
  const { done, total, note: stage } = job.progress, path = `v1/jobs/${job.id}`;
  const cancel = () => attempt(() => api(`${path}/cancel`, "POST").then(refresh));
  const remove = () => confirm("Delete this job and its results?") && attempt(() => api(path, "DELETE").then(refresh));
  const files = job.files.map((name) => (name.includes(".") ? link(`${path}/files/${name}`, name) : `${name}/ `));
  const progress = !job.finished && total > 0 && [el("progress", { value: done, max: total, "aria-label": "Progress" }), ` ${done} of ${total} ${stage}`];
  return [
    moment(job.created), job.kind + (job.request.system ? ` of ${job.request.system}` : "") + (job.schedule ? ` (${job.schedule})` : ""), job.request.table.split("/").slice(-2).join("/"),
    outcome(job.state, job.kind === "audit", job.result?.verdict, job.result?.notices),
    el("div", {}, progress, job.error, files, warnings(job.result?.notices)),
    el("button", { onclick: job.finished ? remove : cancel, "data-key": job.id }, job.finished ? "Delete" : "Cancel"),
  ];
}

function offered({ roots, tables, complete }) {
  if (!roots.length) return "This service may read no folder, so it can run no job. Start it with --root.";
  const where = `${tables.length} ${tables.length === 1 ? "table" : "tables"} found under ${roots.join(", ")}.`;
  return complete ? where : `${where} The search did not reach every folder, so type the path of any other.`;
}

/** Makes a field that offers the tables under the roots, and takes any other path. `forModel` says whether the served model must be able to read them. */
function tableChoice(forModel) {
  const options = el("datalist", { id: "tables" }), hint = note();
  const input = el("input", { required: true, size: 34, list: "tables", autocomplete: "off", placeholder: "Choose or type a path", onfocus: offer });
  let shown = "";
  async function offer() {
    try {
      const all = await api("v1/tables"), unsuited = forModel() ? all.unsuited ?? [] : [];
      const found = { ...all, tables: all.tables.filter((path) => !unsuited.includes(path)) };
      hint.textContent = offered(found);
      // New options would close the open list.
      if (shown !== (shown = JSON.stringify(found.tables))) options.replaceChildren(...found.tables.map((value) => el("option", { value })));
    } catch (error) {
      hint.textContent = `The tables cannot be listed. ${error.message}`;
    }
  }
  offer();
  return { node: [field("Table, under the service's roots", input), options], hint, offer, value: () => input.value };
}

function predictOptions(model) {
  const format = select([["parquet", "Parquet"], ["csv", "CSV"]]), keep = el("input", { size: 18, placeholder: "id, host" });
  const levels = [0.5, 0.8, 0.9, 0.95].filter((level) => level <= model.highest_interval);
  const interval = select([["", "none"], ...levels.map((level) => [level, `${100 * level} %`])]);
  const read = () => ({
    format: format.value, keep: keep.value.split(",").map((name) => name.trim()).filter(Boolean),
    ...(interval.value && { interval: Number(interval.value) }),
  });
  const intervals = levels.length ? [field("Prediction interval", interval)] : [];
  return { nodes: [field("Format", format), field("Id or other columns to keep", keep), ...intervals], read };
}

function auditOptions(model) {
  const threshold = numberField("Threshold", { placeholder: "(none)" }, { min: 0 });
  const judge = select([["effect", "the model's effect"], ["gap", "the gap in outcomes"]]), hint = note();
  function explain() {
    const limit = threshold.value(), of = model.link === "log" ? model.target : "the odds";
    const scale = model.link === "identity" ? `in the units of ${model.target}` : `on the ${model.link === "log" ? "log" : "log odds"} scale`;
    const meaning = model.link !== "identity" && limit > 0 ? ` ${limit} allows ${relative(-limit)} to ${relative(limit)} in ${of}.` : "";
    hint.textContent = `The threshold is the largest tolerable change, ${scale}.${meaning} Without one, the audit gives no verdict.`;
  }
  threshold.node.addEventListener("input", explain);
  explain();
  const edits = editChoice();
  const read = () => ({ judge: judge.value, ...edits.read(), ...(threshold.value() !== null && { threshold: threshold.value() }) });
  return { nodes: [threshold.node, field("Applies to", judge), edits.node], hint, read };
}

function starter(model, started) {
  const ofModel = model.model ? ["predict", ...(model.attributes.length ? ["shift"] : []), ...(model.image ? ["audit"] : [])] : [];
  const kind = select([...ofModel, ["outside", "audit of another model"]], { onchange: () => (show(), source.offer()) });
  const source = tableChoice(() => kind.value !== "outside"), predicting = predictOptions(model), auditing = auditOptions(model);
  const output = select(model.classes), outputField = field("Class", output), outside = outsideOptions();
  function show() {
    reveal(predicting.nodes, kind.value === "predict");
    reveal([...auditing.nodes, auditing.hint], kind.value === "audit");
    reveal([outputField], ["shift", "audit"].includes(kind.value) && model.classes.length > 0);
    outside.show(kind.value === "outside");
  }
  function request() {
    if (kind.value === "outside") return { kind: "audit", ...outside.read() };
    const audit = { ...(kind.value === "audit" && auditing.read()), ...(model.classes.length > 0 && { output: output.value }) };
    return { kind: kind.value, ...(kind.value === "predict" ? predicting.read() : { audit }) };
  }
  async function submit() {
    await api("v1/jobs", "POST", { table: source.value(), ...request() });
    await started();
  }
  show();
  const controls = form("fields", "Start", submit, field("Kind", kind), source.node, predicting.nodes, auditing.nodes, outputField, outside.node);
  return [controls, source.hint, auditing.hint, model.image && noDirections(model)];
}

export function jobs(model) {
  const heads = ["Submitted", "Kind", "Table", "State", "Result", ""];
  const list = listing("jobs", (entries, refresh) => table(heads, entries.map((job) => jobRow(job, refresh)), { class: "records" }));
  return el("div", {}, starter(model, list.refresh), list.node);
}
