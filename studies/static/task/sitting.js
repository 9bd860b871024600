// One block, from its instructions to its last pair.

import { ask, offer } from "./pairs.js";
import { Photos } from "./photos.js";
import { $, pressed, say, show } from "./screens.js";
import { keep, recall, send } from "./server.js";

function count(key, done, total) {
  say("count", key, { number: done + 1, total });
  Object.assign($("bar"), { max: total, value: done });
}

async function practise({ practice, exposureMs }, photos) {
  show("trial");
  for (const [position, side] of practice.entries()) {
    count("practice", position, practice.length);
    photos.preload([...practice.keys()].slice(position));
    const { choice } = await ask(photos, position, { exposureMs });
    if (choice === "unseen") continue;
    say("feedback", `${choice === side ? "correct" : "wrong"}-${side}`);
    $(side).classList.add("correct");
    offer("next");
    $("next").focus();
    await pressed("next");
  }
  show("ready");
  await pressed("go");
}

async function instruct(sitting) {
  const photos = new Photos(sitting.token, "practice");
  photos.preload([...sitting.practice.keys()]);
  if ($("practice-note")) $("practice-note").hidden = !sitting.practice.length;
  $("brief-note").hidden = !sitting.exposureMs;
  show("instructions");
  await pressed("begin");
  say("news");
  if (sitting.practice.length) await practise(sitting, photos);
}

// `given` holds the positions answered in this page, and `record` takes each new answer.
export async function answerPairs(sitting, given, record) {
  const { token, exposureMs, preview } = sitting;
  const shownKey = `shown:${sitting.id}`;
  const passed = new Set([...sitting.answered, ...sitting.void]);
  const unanswered = () => [...Array(sitting.trials).keys()].filter((each) => !passed.has(each) && !given.has(each));
  const total = sitting.trials - sitting.void.length;

  // A pair that was shown briefly is not shown again.
  const lastShown = Math.max(sitting.shown ?? -1, recall(shownKey) ?? -1);
  for (const position of unanswered().filter((each) => each <= lastShown)) {
    record({ position, choice: "unseen", ms: 0 });
    say("news", "interrupted");
  }
  const photos = new Photos(token, "trial");
  photos.preload(unanswered());
  if (unanswered().length === total) await instruct(sitting);
  // Someone who has just come back is not yet looking, and a brief pair would be gone.
  else if (unanswered().length && exposureMs) await instruct({ ...sitting, practice: [] });
  if (unanswered().length) show("trial");
  for (let waiting; (waiting = unanswered()).length; ) {
    const [position] = waiting;
    const onShown = () => {
      keep(shownKey, (sitting.shown = position));
      send("shown", { token, position }, { keepalive: true }).catch(() => {});
    };
    count("pair", total - waiting.length, total);
    photos.preload(waiting);
    record({ position, ...(await ask(photos, position, { exposureMs, skippable: true, onShown: preview ? null : onShown })) });
    say("news");
  }
  keep(shownKey, null);
}
