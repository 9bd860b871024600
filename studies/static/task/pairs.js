// Shows one pair at a time, and times the answer from the frame in which both photos appear.

const $ = (id) => document.getElementById(id);
const SIDES = ["left", "right"];
const KEYS = { ArrowLeft: "left", ArrowRight: "right" };
const PAIRS_AHEAD = 5;
const LOAD_TIMEOUT_MS = 20000;
const DOUBLE_CLICK_MS = 250;

const loads = new Map();
let onChoice = null;
let awaySince = null;
let awayMs = 0;

function load(address) {
  if (!loads.has(address)) {
    const images = SIDES.map((side) => Object.assign(new Image(), { src: `${address}/${side}`, alt: "", decoding: "sync" }));
    const timeout = new Promise((_, reject) => setTimeout(reject, LOAD_TIMEOUT_MS));
    const decoded = Promise.race([Promise.all(images.map((image) => image.decode())), timeout]);
    loads.set(address, decoded.then(() => images, () => void loads.delete(address)));
  }
  return loads.get(address);
}

export function preload(addresses) {
  addresses.slice(0, PAIRS_AHEAD + 1).forEach(load);
}

function display(images = []) {
  SIDES.forEach((side, index) => $(side).firstChild.replaceChildren(...images.slice(index, index + 1)));
}

function accept(handler) {
  onChoice = handler;
  for (const side of SIDES) $(side).setAttribute("aria-disabled", !handler);
}

export function offer(...ids) {
  for (const id of ["next", "retry", "unseen", "skip"]) $(id).hidden = !ids.includes(id);
}

export function pressed(...ids) {
  return new Promise((resolve) => ids.forEach((id) => ($(id).onclick = () => resolve(id))));
}

async function loadOrGiveUp(address) {
  for (;;) {
    const slow = setTimeout(() => ($("feedback").textContent = "Loading the photos…"), 300);
    const images = await load(address);
    clearTimeout(slow);
    if (images) return images;
    $("feedback").textContent = "A photo did not load. That is not your fault, and won’t count against you.";
    offer("retry", "unseen");
    $("retry").focus();
    const choice = await pressed("retry", "unseen");
    offer();
    if (choice === "unseen") return null;
  }
}

export async function ask(address, { exposureMs, skippable }) {
  display();
  accept(null);
  offer(skippable && "skip");
  $("feedback").textContent = "";
  const images = await loadOrGiveUp(address);
  loads.delete(address);
  if (!images) return { choice: "unseen", ms: 0 };

  $("feedback").textContent = "";
  offer(skippable && "skip");
  display(images);
  const shownAt = await new Promise(requestAnimationFrame);
  const px = Math.round($("left").firstChild.clientWidth);
  const hide = exposureMs && setTimeout(display, exposureMs - (performance.now() - shownAt));
  awayMs = 0;
  const [choice, event] = await new Promise((resolve) =>
    accept((choice, event) => {
      const age = event.timeStamp - shownAt;
      // The second half of a double click was meant for the pair before.
      if (age >= 0 && !(event.detail > 1 && age < DOUBLE_CLICK_MS)) resolve([choice, event]);
    }),
  );
  accept(null);
  clearTimeout(hide);
  const input = event.detail === 0 ? "key" : event.pointerType === "touch" ? "touch" : "mouse";
  return { choice, ms: Math.round(event.timeStamp - shownAt), away: Math.round(awayMs), px, input };
}

for (const id of [...SIDES, "skip"]) $(id).addEventListener("click", (event) => onChoice?.(id, event));

addEventListener("keydown", (event) => {
  const modified = event.altKey || event.ctrlKey || event.metaKey;
  if (!onChoice || $("trial").hidden || $("confirm").open || modified) return;
  if (event.key in KEYS || (event.repeat && event.key === "Enter")) event.preventDefault();
  if (event.key in KEYS && !event.repeat) onChoice(KEYS[event.key], event);
});

function noteAttention() {
  if (document.hidden || !document.hasFocus()) {
    awaySince ??= performance.now();
  } else if (awaySince !== null) {
    awayMs += performance.now() - awaySince;
    awaySince = null;
  }
}
for (const type of ["blur", "focus", "visibilitychange"]) addEventListener(type, noteAttention);
