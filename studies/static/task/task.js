// A person's whole visit. The server says where it stands, and `carryOn` shows the screen for that.

import { showCodes } from "./codes.js";
import { checkMotion } from "./motion.js";
import { lookUp, recognise, remember } from "./person.js";
import { $, all, during, interrupt, photoRoom, pressed, say, show, start, submitted } from "./screens.js";
import { keep, Outbox, post, recall, Refused } from "./server.js";
import { answerPairs } from "./sitting.js";

const WITHDRAWING = `withdrawing:${start.link}`;
const OUT_OF_DATE = ["missing", "withdrawn", "declined"];
const TURNED_AWAY = ["full", "paused", "closed", "unopened", "done", "crowded", "screen", "refused"];

let visit = null;
let outbox = null;

function adopt(latest) {
  visit = latest;
  showCodes(visit);
  if (visit.code) remember(visit.code);
}

async function call(action, body = {}) {
  adopt(await during(post(action, { visit: visit.token, ...body })));
}

function begin(step) {
  interrupt();
  step().catch(fail);
}

function fail(error) {
  if (!$("withdrawing").hidden) return;
  if (error.reason === "missing") outbox = null;
  if (OUT_OF_DATE.includes(error.reason)) return begin(catchUp);
  interrupt();
  if (TURNED_AWAY.includes(error.reason)) return turnAway(error.message);
  if (error instanceof Refused) $("problem-text").textContent = error.message;
  else say("problem-text", "reload");
  end("problem");
  if (!(error instanceof Refused)) throw error;
}

function end(id, ...parts) {
  $("another").hidden = id !== "finished" || !visit.offer;
  show(id, visit?.began && "hand-off", ...parts);
}

function turnAway(notice) {
  $("notice-text").textContent = notice;
  end("notice", visit && !visit.began && "return-code");
}

async function catchUp() {
  await call("visit");
  await carryOn();
}

async function carryOn() {
  if (visit.withdrawn) return end("withdrawn");
  if (visit.sitting) {
    await sit(visit.sitting);
  } else if (visit.about) {
    await call("about", { replies: await askAbout() });
  } else if (visit.offer && !visit.blocks.length) {
    await consent();
  } else if (visit.blocks.length) {
    end("finished");
    await pressed("another");
    await consent();
  } else {
    return turnAway(visit.notice);
  }
  await carryOn();
}

function device() {
  if (!matchMedia("(pointer: coarse)").matches) return "desktop";
  return Math.min(screen.width, screen.height) < 600 ? "phone" : "tablet";
}

function checkScreen() {
  if ($("consent").hidden) return;
  const fits = start.devices.includes(device()) && (!start.leastPx || photoRoom() >= start.leastPx);
  [$("unfit").hidden, $("agree").disabled] = [fits, !fits];
}

async function askConsent() {
  show("consent", visit && !visit.began && "return-code");
  checkScreen();
  await submitted($("consent-form"));
}

async function consent() {
  const { token } = visit;
  $("decline").onclick = () => begin(() => decline(token));
  await askConsent();
  await call("consent", { adult: true, device: device(), px: photoRoom(), signs: navigator.webdriver ? ["webdriver"] : [] });
}

// It also undoes a consent that is still on its way, so nothing is promised until the server has replied.
async function decline(token) {
  $("nothing-stored").hidden = true;
  show("declined");
  await call("decline", { visit: token });
  if (!visit.began) $("nothing-stored").hidden = false;
  else if (visit.sitting || visit.blocks.length) await carryOn();
}

async function sit(sitting) {
  const { token } = sitting;
  if (outbox?.id !== sitting.id) outbox = new Outbox(sitting, answeredElsewhere);
  outbox.token = token;
  outbox.flush().catch(fail);
  await answerPairs(sitting, outbox.given, (answer) => outbox.add(answer).catch(fail));
  show("saving");
  await during(outbox.flush());
  if (!sitting.motionTries) return call("finish", { token });
  const directions = await checkMotion(sitting);
  show("saving");
  await call("motion", { token, try: sitting.motionTries, directions });
}

async function askAbout() {
  show("about");
  await submitted($("about-form"));
  return Object.fromEntries(new FormData($("about-form")));
}

function answeredElsewhere() {
  if (!$("withdrawing").hidden || visit.withdrawn) return;
  say("news", "elsewhere");
  begin(catchUp);
}

// The wish is stored first, so that it outlives a dropped connection and a closed page.
async function withdraw(token) {
  keep(WITHDRAWING, token);
  outbox?.hold([]);
  show("withdrawing");
  $("withdraw").hidden = true;
  onbeforeunload = (event) => event.preventDefault();
  try {
    return await post("withdraw", { visit: token }, { keepalive: true });
  } finally {
    keep(WITHDRAWING, null);
    onbeforeunload = null;
    $("withdrawing").hidden = true;
  }
}

async function arrive() {
  const unsent = recall(WITHDRAWING);
  if (unsent) {
    await withdraw(unsent).catch(() => {}); // A refusal means that there is nothing left to delete.
    start.visit = await post("visit", { visit: start.visit.token });
  }
  adopt(start.visit.code ? await recognise() : start.visit);
  await carryOn();
}

// A researcher's walk through the screens, which sends the server nothing.
async function preview() {
  const { sitting } = start.visit;
  const given = new Set();
  $("decline").onclick = () => begin(async () => show("declined"));
  await askConsent();
  await answerPairs(sitting, given, (answer) => given.add(answer.position));
  if (sitting.motionTries) await checkMotion(sitting);
  if ($("about")) await askAbout();
  show("finished");
}

$("adult").oninvalid = () => $("adult").setCustomValidity(start.words.tick);
$("adult").onchange = () => $("adult").setCustomValidity("");
$("reload").onclick = () => location.reload();
$("show-codes").onclick = () => $("codes").showModal();
$("withdraw").onclick = () => $("confirm").showModal();
$("confirm-withdraw").onclick = () =>
  begin(async () => {
    adopt(await withdraw(visit.token));
    await carryOn();
  });

for (const button of all(".forget")) {
  button.onclick = () => {
    remember(null);
    location.reload();
  };
}

$("code-form")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const found = await lookUp($("typed-code").value).catch(fail);
  say("code-fault", found?.began ? "" : "noSuchCode");
  if (!found?.began) return;
  $("code-form").reset();
  adopt(found);
  begin(carryOn);
});

addEventListener("resize", checkScreen);

// Another window may have moved on while this one was out of sight.
addEventListener("visibilitychange", async () => {
  const sitting = visit?.sitting;
  if (document.hidden || !sitting) return;
  const latest = await during(post("visit", { visit: visit.token })).catch(() => null);
  if (!latest || visit.sitting !== sitting) return;
  const isNews = (position) => !sitting.answered.includes(position) && !outbox.given.has(position);
  if (latest.sitting?.id !== sitting.id || latest.sitting.answered.some(isNews)) answeredElsewhere();
});

// Someone who goes back to the page from another site may not be who left it.
addEventListener("pageshow", (event) => event.persisted && start.visit?.code && location.replace(location.href));

// Without container units the photos would have no size.
if (!CSS.supports("width", "1cqw")) turnAway(start.words.oldBrowser);
else if (start.lookOnly) begin(askConsent);
else begin(start.preview ? preview : arrive);
