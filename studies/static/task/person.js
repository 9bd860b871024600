// Who is at the page on an open link. Their code is never in the address, which people pass on.

import { $, during, pressed, say, show, start } from "./screens.js";
import { keep, post, recall } from "./server.js";

const KEY = `code:${start.link}`;

// The history entry serves a reload of this tab, even where storage is blocked; storage serves a new click on the link.
export function remember(code) {
  history.replaceState({ code }, "", start.link + location.search);
  keep(KEY, code);
}

export async function lookUp(code) {
  try {
    return await during(post("visit", { visit: start.visit.token, code }));
  } catch (error) {
    if (error.reason === "code") return null;
    throw error;
  }
}

// The computer may be shared, so only a reload carries on without asking.
export async function recognise() {
  const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload" && history.state?.code;
  const code = reloaded || start.personal || history.state?.code || recall(KEY);
  const known = code && (await lookUp(code));
  if (!known) return start.visit;
  if (!known.began || reloaded) return known;
  const time = new Date(known.began).toLocaleString(document.documentElement.lang, { dateStyle: "long", timeStyle: "short" });
  say("began", "began", { time });
  show("who", "return-code");
  return (await pressed("same-person", "new-person")) === "same-person" ? known : start.visit;
}
