import { attempt, el } from "./dom.js";
import { authorization, token } from "./token.js";

/** Sends the events that concern every view: `unreachable` and `unauthorized`. */
export const connection = new EventTarget();

/** Calls the service. `seconds` limits the wait, in case the service hangs.
 *
 * No answer is cached: after Back, a browser would show it again without asking for the token.
 */
export async function api(path, method = "GET", body = undefined, seconds = undefined) {
  const sent = token(), signal = seconds && AbortSignal.timeout(1000 * seconds);
  const response = await fetch(path, { method, headers: authorization(), body: body && JSON.stringify(body), signal, cache: "no-store" }).catch(() => {
    connection.dispatchEvent(new Event("unreachable"));
    throw new Error("The service does not answer.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  if (response.status === 401) {
    if (sent === token()) connection.dispatchEvent(new Event("unauthorized"));
    throw new Error(""); // the sign-in form shows the message
  }
  const refusal = await response.json().catch(() => null);
  throw Object.assign(new Error(refusal?.error?.message ?? `The service answered ${response.status}.`), { status: response.status });
}

/** A plain link cannot carry the token, so with one the service signs a short-lived link to that one file. */
export function link(path, name) {
  function open(event) {
    if (!token() || event.button > 1) return;
    event.preventDefault();
    // A browser allows a new tab only during the click, so it opens before the link is signed.
    const tab = /\.(html|json|png)$/.test(name) ? window.open() : null;
    if (tab) tab.opener = null;
    attempt(async () => {
      try {
        const href = new URL(`.${(await api("v1/links", "POST", { path: `/${path}` })).url}`, location).href;
        if (tab) tab.location.replace(href);
        else el("a", { href, download: name }).click();
      } catch (error) {
        tab?.close();
        throw error;
      }
    });
  }
  return el("a", { href: path, target: "_blank", onclick: open, onauxclick: open }, name);
}
