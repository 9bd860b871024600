// The steps of a sitting, from consent to the hand-off.

import { ask, offer, preload, pressed } from "./pairs.js";
import { Outbox, post, Refused } from "./server.js";

const $ = (id) => document.getElementById(id);
const start = JSON.parse($("start").textContent);
const { exposureMs, preview } = start;
let sitting = start.sitting;
let outbox = null;
let stopped = false;

function show(id) {
  if (stopped) return;
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== id;
  $("withdraw").hidden = !sitting || sitting.state === "withdrawn" || Boolean(preview);
  $(id).querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

// Shows a last screen, which steps still under way must not replace.
function stop(id) {
  stopped = false;
  show(id);
  stopped = true;
}

function fail(error) {
  if (stopped) return;
  $("problem-text").textContent = error instanceof Refused ? error.message : "Reload the page to carry on where you were.";
  stop("problem");
}

function submitted(form) {
  return new Promise((resolve) => (form.onsubmit = (event) => (event.preventDefault(), resolve())));
}

function device() {
  if (!matchMedia("(pointer: coarse)").matches) return "desktop";
  return Math.min(screen.width, screen.height) < 600 ? "phone" : "tablet";
}

function count(label, done, total) {
  $("count").textContent = `${label} ${done + 1} of ${total}`;
  Object.assign($("bar"), { max: total, value: done });
}

function addresses(stage, positions) {
  return positions.map((position) => `/t/photo/${sitting.token}/${stage}/${position}`);
}

function unanswered() {
  const answered = new Set([...sitting.answered, ...sitting.void]);
  return [...Array(sitting.trials).keys()].filter((position) => !answered.has(position));
}

async function practise() {
  const pairs = addresses("practice", [...sitting.practice.keys()]);
  show("trial");
  for (const [index, correct] of sitting.practice.entries()) {
    count("Practice", index, pairs.length);
    preload([...pairs.slice(index), ...addresses("trial", unanswered())]);
    const { choice } = await ask(pairs[index], { exposureMs });
    if (choice === "unseen") continue;
    $("feedback").textContent = `${choice === correct ? "Correct" : "Not this time"}: it is the person on the ${correct}.`;
    $(correct).classList.add("correct");
    offer("next");
    $("next").focus();
    await pressed("next");
    $(correct).classList.remove("correct");
  }
  show("ready");
  await pressed("go");
}

async function answerPairs() {
  show("trial");
  for (let waiting; (waiting = unanswered()).length && !stopped; ) {
    const pairs = addresses("trial", waiting);
    const total = sitting.trials - sitting.void.length;
    count("Pair", total - waiting.length, total);
    preload(pairs);
    const answer = await ask(pairs[0], { exposureMs, skippable: true });
    sitting.answered.push(waiting[0]);
    outbox?.add({ position: waiting[0], ...answer }).catch(fail);
  }
}

function end(id) {
  stop(id);
  const { kind, url, fields = {}, code, site } = sitting.handOff ?? {};
  $("hand-off").hidden = false;
  $("code").hidden = !code;
  $("code").lastChild.textContent = code;
  $("another").hidden = !start.entry || start.sitting?.id !== sitting.id || id !== "finished";
  if (kind === "redirect") Object.assign($("return"), { href: url, textContent: `Return to ${site}`, hidden: false });
  if (kind === "form" && $("submit").hidden) {
    $("hand-off-form").action = url;
    for (const [name, value] of Object.entries(fields)) {
      $("hand-off-form").append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
    Object.assign($("submit"), { textContent: `Submit to ${site}`, hidden: false });
  }
}

async function run() {
  if (!sitting) {
    show("consent");
    await submitted($("consent-form"));
    sitting = preview ?? (await post("consent", { token: start.entry, adult: true, device: device() }));
  }
  if (sitting.state !== "started") return end(sitting.state);
  if (!preview) {
    outbox = new Outbox(sitting);
    sitting.answered.push(...outbox.unsent.map((answer) => answer.position));
    outbox.flush().catch(fail);
  }
  if (!sitting.answered.length) {
    preload([...addresses("practice", [...sitting.practice.keys()]), ...addresses("trial", unanswered())]);
    $("practice-note").hidden = !sitting.practice.length;
    show("instructions");
    await pressed("begin");
    if (sitting.practice.length) await practise();
  }
  await answerPairs();
  show("saving");
  await outbox?.flush();
  if (!preview) sitting = await post("finish", { token: sitting.token });
  if ($("about") && !stopped) {
    show("about");
    await submitted($("about-form"));
    if (!preview) await post("about", { token: sitting.token, replies: Object.fromEntries(new FormData($("about-form"))) });
  }
  // The server decides on another block when it serves the page.
  if (start.severalBlocks && !preview) location.reload();
  else if (!stopped) end(sitting.state === "withdrawn" ? "withdrawn" : "finished");
}

$("reload").onclick = () => location.reload();

$("decline").onclick = () => {
  stop("declined");
  if (!preview) post("decline", { token: start.entry }).catch(fail);
};

$("another").onclick = () => {
  [sitting, stopped, $("hand-off").hidden] = [null, false, true];
  run().catch(fail);
};

$("withdraw").onclick = () => $("confirm").showModal();

$("confirm-withdraw").onclick = async () => {
  outbox?.keep([]);
  stopped = false;
  try {
    sitting = await post("withdraw", { token: sitting.token });
    end("withdrawn");
  } catch (error) {
    fail(error);
  }
};

// Another tab or browser may have moved on while this one was out of sight.
addEventListener("visibilitychange", async () => {
  if (document.hidden || !outbox || sitting?.state !== "started" || stopped) return;
  const latest = await post("state", { token: sitting.token }).catch(() => null);
  if (!latest || sitting.state !== "started") return;
  if (latest.state !== "started" || latest.answered.some((position) => !sitting.answered.includes(position))) {
    await outbox.flush().catch(fail);
    location.reload();
  }
});

run().catch(fail);
