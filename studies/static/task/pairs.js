// Shows one pair, and times the answer from the frame in which both photos appear.

import { choice, lock } from "./presses.js";
import { $, all, during, nextFrame, say, start, wait } from "./screens.js";

const FIXATION_MS = 500;
const MASK_MS = 300;
const SLOW_LOAD_MS = 300;
const frames = all("#pair .frame");
const answerButtons = ["left", "right", "skip"].map($);

let awaySince = null;
let awayMs = 0;

function display(pictures = []) {
  frames.forEach((frame, index) => frame.replaceChildren(...pictures.slice(index, index + 1)));
}

export function offer(...ids) {
  for (const id of ["next", "retry", "unseen", "skip"]) $(id).hidden = !ids.includes(id);
}

async function loadOrGiveUp(photos, position) {
  for (;;) {
    const loading = photos.take(position);
    const slow = setTimeout(say, SLOW_LOAD_MS, "feedback", "loading");
    const pair = await during(loading.finally(() => clearTimeout(slow)));
    if (pair) return pair;
    say("feedback", "notLoaded");
    offer("retry", "unseen");
    $("retry").focus();
    const { button } = await choice([$("retry"), $("unseen")], performance.now());
    offer();
    if (button.id === "unseen") return null;
  }
}

async function awaitRoom() {
  while (frames[0].clientWidth < start.leastPx) {
    say("feedback", "tooSmall");
    await wait(100);
  }
  say("feedback");
}

// Mid-grey blocks, near a photo's mean brightness, so that the change is no flash.
function noise() {
  const canvas = Object.assign(document.createElement("canvas"), { width: 256, height: 256 });
  const pen = canvas.getContext("2d");
  for (let x = 0; x < 256; x += 8) {
    for (let y = 0; y < 256; y += 8) {
      pen.fillStyle = `hsl(0 0% ${15 + 70 * Math.random()}%)`;
      pen.fillRect(x, y, 8, 8);
    }
  }
  return canvas;
}

async function fixate() {
  await nextFrame(); // Frames stop while the page is out of sight.
  $("pair").classList.add("fixating");
  await wait(FIXATION_MS);
}

// Takes the photos down in the frame nearest to the limit, unless an answer has. Gives the time for which they were up.
async function expose(shownAt, limitMs, masks) {
  let [now, frameMs] = [shownAt, Infinity];
  do {
    const before = now;
    now = await nextFrame();
    frameMs = Math.min(frameMs, now - before || Infinity);
    if (!frames[0].firstChild) return now - shownAt;
  } while (now === shownAt || now + frameMs / 2 < shownAt + limitMs);
  display(masks);
  if (masks.length) wait(MASK_MS).then(() => masks.forEach((mask) => mask.remove()));
  return now - shownAt;
}

// The longer side of the smaller photo, as drawn.
function drawnSize(images) {
  const { clientWidth, clientHeight } = frames[0];
  const sides = images.map(({ naturalWidth: width, naturalHeight: height }) => {
    return Math.max(width, height) * Math.min(clientWidth / width, clientHeight / height);
  });
  return Math.round(Math.min(...sides));
}

export async function ask(photos, position, { exposureMs, skippable, onShown }) {
  display();
  lock(answerButtons);
  offer(skippable && "skip");
  say("feedback");
  for (const element of all(".fixating, .correct")) element.classList.remove("fixating", "correct");
  const pair = await loadOrGiveUp(photos, position);
  if (!pair) return { choice: "unseen", ms: 0 };

  offer(skippable && "skip");
  say("question", pair.shapes ? "star" : "question");
  await awaitRoom();
  const brief = exposureMs && !pair.shapes;
  const masks = brief && start.mask ? frames.map(noise) : [];
  if (brief) await fixate();
  const shownAt = await nextFrame();
  $("pair").classList.remove("fixating");
  display(pair.images);
  if (brief) onShown?.();

  const exposure = brief ? expose(shownAt, exposureMs, masks) : null;
  const px = drawnSize(pair.images);
  awayMs = 0;
  const { button, at, input } = await choice(answerButtons, shownAt);
  const answer = { choice: button.id, ms: Math.round(at - shownAt), away: Math.round(awayMs), px, input, receipt: pair.receipt };
  if (!brief) return answer;
  display();
  return { ...answer, exposed: Math.round(await exposure) };
}

function noteAttention() {
  if (document.hidden || !document.hasFocus()) {
    awaySince ??= performance.now();
  } else if (awaySince !== null) {
    awayMs += performance.now() - awaySince;
    awaySince = null;
  }
}
for (const type of ["blur", "focus", "visibilitychange"]) addEventListener(type, noteAttention);
