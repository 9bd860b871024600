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

// The time of the frame nearest to `ms` after the frame at `from`, or of the first in which `cutShort` holds.
async function frameAfter(from, ms, cutShort = () => false) {
  let [now, frameMs] = [from, Infinity];
  do {
    const before = now;
    now = await nextFrame();
    if (now > before) frameMs = Math.min(frameMs, now - before);
  } while (!cutShort() && (now === from || now + frameMs / 2 < from + ms));
  return now;
}

// Frames stop while the page is out of sight, so the photos wait for the participant's return.
async function fixate() {
  $("pair").classList.add("fixating");
  return frameAfter(await nextFrame(), FIXATION_MS);
}

// Takes the photos down at the limit, unless an answer has already. Gives the time for which they were up.
async function expose(shownAt, limitMs, masks) {
  const answered = () => !frames[0].firstChild;
  const hiddenAt = await frameAfter(shownAt, limitMs, answered);
  if (!answered()) display(masks);
  wait(MASK_MS).then(() => masks.forEach((mask) => mask.remove()));
  return hiddenAt - shownAt;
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
  const dueAt = brief && (await fixate());
  $("pair").classList.remove("fixating");
  display(pair.images);
  const shownAt = dueAt || (await nextFrame());
  if (brief) onShown?.();

  const exposure = brief && expose(shownAt, exposureMs, masks);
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
