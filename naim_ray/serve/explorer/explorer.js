import { api, connection } from "./api.js";
import { audits } from "./audits.js";
import { attempt, el, moment } from "./dom.js";
import { effects } from "./effects.js";
import { jobs } from "./jobs.js";
import { paths } from "./paths.js";
import { predict } from "./predict.js";
import { dropToken, keepToken, token } from "./token.js";
import { compare } from "./compare.js";
import { onePhoto, traits } from "./traits.js";
import { watch } from "./watch.js";

const VIEWS = { effects, traits, photo: onePhoto, compare, predict, paths, jobs, audits };
const WITHOUT_MODEL = ["jobs", "audits"], NO_MODEL = { model: null, directions: null, attributes: [], classes: [] };
const main = document.querySelector("main");
const [about, login, refused, signOut, problem, news] = ["about", "login", "refused", "sign-out", "problem", "news"].map((id) => document.getElementById(id));
let model = null, shownFor = null, locked = false, following = false;

const isShown = (served) => model?.model === served.model && model.directions === served.directions;

function show() {
  if (!model) return;
  const asked = location.hash.slice(1);
  const name = Object.hasOwn(VIEWS, asked) && (model.model || WITHOUT_MODEL.includes(asked)) ? asked : model.model ? "effects" : "audits";
  problem.textContent = "";
  if (!main.querySelector(`[data-view=${name}]`)) {
    main.append(el("section", { "data-view": name, "data-opened-offline": document.body.classList.contains("stale") }, VIEWS[name](model)));
  }
  for (const section of main.children) section.hidden = section.dataset.view !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
}

function announce(before) {
  const change = before.model === model.model ? "other attribute directions" : `model ${model.model} in place of ${before.model}`;
  const dismiss = el("button", { onclick: () => news.replaceChildren() }, "Dismiss");
  news.replaceChildren(el("span", {}, `The service now serves ${change}. Every view was rebuilt for it at ${moment(Date.now())}.`), dismiss);
}

/** Returns the served model, or a blank one in a service that runs only audits. */
const described = () => api("v1/model", "GET", undefined, 60).catch((error) => (error.status === 404 ? NO_MODEL : Promise.reject(error)));

/** Build the views for the served model, unless they already show it. */
async function load() {
  const sent = token(), served = await described(), before = model;
  if (sent !== token() || isShown(served)) return;
  [model, shownFor] = [served, sent];
  login.hidden = true;
  login.reset();
  signOut.hidden = !token();
  const encoder = model.image ? ` Images: ${model.image.description}, on ${model.provider}. ${model.image.terms ?? ""}` : "";
  about.textContent = model.model ? `Model ${model.model} predicts ${model.target} (${model.family}).${encoder}` : "This service audits other people's models.";
  for (const link of document.querySelectorAll("nav [data-model]")) link.hidden = !model.model;
  for (const link of document.querySelectorAll("nav [data-photos]")) link.hidden = !model.image;
  main.replaceChildren();
  show();
  if (before) announce(before);
}

/** Forget the token and all that it showed, and ask for one. */
function lock(why) {
  dropToken();
  [model, locked] = [null, true];
  for (const node of [main, about, problem, news, document.getElementById("readout")]) node.replaceChildren();
  [login.hidden, signOut.hidden, refused.textContent] = [false, true, why];
  login.elements.token.ariaInvalid = Boolean(why);
  login.elements.token.focus();
  login.elements.token.select();
}

async function follow(health, wasAway) {
  if (wasAway) {
    // A view that was opened meanwhile got no data. One with a form may hold the user's typing, and asks again by itself.
    main.querySelectorAll("[data-opened-offline]:not(:has(form))").forEach((section) => section.remove());
    show();
  }
  if (locked || following || (isShown(health) && !wasAway)) return;
  following = true;
  await attempt(load);
  following = false;
}

connection.addEventListener("unauthorized", () => {
  if (locked) return;
  if (!token()) return lock("");
  lock(model ? "The service no longer accepts your token. Sign in again." : "That is not this service's token.");
});
login.addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = login.elements.token.value.trim();
  if (!typed) return lock("Type the token first.");
  keepToken(typed);
  [locked, refused.textContent] = [false, ""];
  attempt(load);
});
signOut.addEventListener("click", () => lock(""));
addEventListener("hashchange", show);
// Back can bring up a page as it was left, though its user has since signed out in a later one.
addEventListener("pageshow", () => {
  if (!model || shownFor === token()) return;
  if (token()) location.reload();
  else lock("");
});
signOut.hidden = !token();
attempt(load);
watch(follow);
