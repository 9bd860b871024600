// Tells a judgment from a slip: a press counts only once there has been time to look.

import { $, during } from "./screens.js";

const LOOK_MS = 250;
const DOUBLE_CLICK_MS = 500;
const KEYS = { ArrowLeft: "left", ArrowRight: "right" };

let lastPressAt = -Infinity;
let lastClick = null;
let pointer = "mouse";
let listener = null;

function underLastClick(button) {
  const { left, right, top, bottom } = button.getBoundingClientRect();
  return lastClick && lastClick.x >= left && lastClick.x <= right && lastClick.y >= top && lastClick.y <= bottom;
}

export function lock(buttons) {
  listener = null;
  for (const button of buttons) button.setAttribute("aria-disabled", true);
}

// The first press of one of `buttons` that can be about what appeared at `shownAt`.
export function choice(buttons, shownAt) {
  const opensAt = (button) => Math.max(shownAt + LOOK_MS, underLastClick(button) ? lastClick.at + DOUBLE_CLICK_MS : 0);
  const opening = new Map(buttons.map((button) => [button, opensAt(button)]));
  lock(buttons);
  return during(
    new Promise((resolve) => {
      const mine = (listener = (button, at, input) => {
        if (!opening.has(button) || at < opening.get(button)) return;
        lock(buttons);
        resolve({ button, at, input });
      });
      for (const [button, at] of opening) {
        setTimeout(() => listener === mine && button.setAttribute("aria-disabled", false), Math.ceil(at - performance.now()) + 1);
      }
    }),
  );
}

// A held key can arrive as a run of separate presses, of which only the first is meant.
function press(button, event, input) {
  const inARun = event.timeStamp - lastPressAt < LOOK_MS;
  lastPressAt = event.timeStamp;
  if (!inARun) listener?.(button, event.timeStamp, event.isTrusted ? input : "script");
}

addEventListener("pointerdown", (event) => (pointer = event.pointerType === "mouse" ? "mouse" : "touch"));

addEventListener("click", (event) => {
  const button = event.target.closest("button");
  const byKey = event.detail === 0;
  if (!byKey) lastClick = { x: event.clientX, y: event.clientY, at: event.timeStamp };
  if (!button?.hasAttribute("aria-disabled")) return;
  // A clicked button would keep the focus, and Space would press it again.
  if (!byKey) button.closest("section").querySelector("h1").focus({ preventScroll: true });
  press(button, event, byKey ? "key" : pointer);
});

addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
  const modified = event.altKey || event.ctrlKey || event.metaKey;
  if (!(event.key in KEYS) || modified || $("trial").hidden || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  if (!event.repeat) press($(KEYS[event.key]), event, "key");
});
