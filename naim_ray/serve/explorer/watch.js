// Watches whether the service answers, and which model it serves.
import { api, connection } from "./api.js";
import { moment } from "./dom.js";

const EVERY_MS = 2000, TIMEOUT_SECONDS = 8;

/** Calls `answered(health, wasAway)` after each health check that succeeds. After one that fails, a banner says that the page is stale. */
export function watch(answered) {
  const banner = document.getElementById("stale");
  let heard = Date.now(), away = false, wake = () => {};
  async function check() {
    const health = await api("healthz", "GET", undefined, TIMEOUT_SECONDS).catch(() => null), wasAway = away;
    away = !health;
    document.body.classList.toggle("stale", away);
    if (health) {
      heard = Date.now();
      if (wasAway) banner.textContent = "";
      answered(health, wasAway);
    } else if (!wasAway) {
      banner.textContent = `The service does not answer. What is shown is stale: it last answered at ${moment(heard)}. This page keeps trying.`;
    }
  }
  connection.addEventListener("unreachable", () => wake());
  document.addEventListener("visibilitychange", () => wake());
  (async () => {
    for (;;) {
      await new Promise((resolve) => setTimeout((wake = resolve), EVERY_MS));
      if (!document.hidden) await check();
    }
  })();
}
