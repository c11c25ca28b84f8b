// Lists that refresh themselves while they are in view.
import { api } from "./api.js";
import { attempt, el, note } from "./dom.js";

const PAGE = 50, EVERY_MS = 2000, TIMEOUT_SECONDS = 40;

/** Polls `read`, and shows what `render` makes of its result. The nodes are replaced only on a change, and the focus is kept. */
export function live(read, render) {
  const body = el("div"), behind = el("p", { class: "behind", role: "status" }), node = el("div", {}, behind, body);
  let shown = "", asked = 0;
  async function refresh() {
    const turn = (asked += 1), found = await read((path) => api(path, "GET", undefined, TIMEOUT_SECONDS));
    if (turn !== asked) return;
    behind.textContent = "";
    if (shown === (shown = JSON.stringify(found))) return;
    const keyOf = (control) => control.dataset.key ?? control.href, focused = keyOf(document.activeElement);
    body.replaceChildren(el("div", {}, render(found, refresh)));
    if (focused) [...body.querySelectorAll("a, button")].find((control) => keyOf(control) === focused)?.focus();
  }
  async function poll() {
    if (!node.isConnected) return; // its view was rebuilt
    if (node.checkVisibility() && !document.hidden) {
      await refresh().catch((error) => (behind.textContent = `This list is not up to date. ${error.message}`));
    }
    setTimeout(poll, EVERY_MS);
  }
  setTimeout(poll);
  return { node, refresh };
}

/** Lists the pages of `v1/jobs` or `v1/audits`. `filter` returns more of the query. */
export function listing(name, render, filter = () => "") {
  let pages = 1;
  async function read(get) {
    const entries = [], unreadable = [];
    let next = null;
    for (let page = 0; page < pages && (next || !page); page++) {
      const found = await get(`v1/${name}?limit=${PAGE}${filter()}${next ? `&cursor=${next}` : ""}`);
      entries.push(...found[name]);
      unreadable.push(...found.unreadable);
      next = found.next;
    }
    return { entries, unreadable, next };
  }
  return live(read, ({ entries, unreadable, next }, refresh) => [
    entries.length ? render(entries, refresh) : note(`No ${name} yet.`),
    unreadable.map((text) => note(text)),
    next && el("button", { "data-key": "older", onclick: () => attempt(() => refresh((pages += 1))) }, "Show older"),
  ]);
}
