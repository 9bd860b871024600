// The motion check. The server sends only where each dot is in each frame.

import { choice } from "./presses.js";
import { $, all, during, nextFrame, pressed, say, show } from "./screens.js";
import { post } from "./server.js";

const DOT_RADIUS = 4;
let playing = null;

async function play(clip, { frames, dots, fps, size }, beganAt) {
  const bytes = (playing = Uint8Array.from(atob(clip), (letter) => letter.charCodeAt(0)));
  const { width } = $("disc");
  const pen = $("disc").getContext("2d");
  pen.fillStyle = "#ddd";
  for (let now = beganAt; playing === bytes; now = await nextFrame()) {
    const frame = Math.floor(((now - beganAt) * fps) / 1000);
    pen.clearRect(0, 0, width, width);
    if (frame >= frames) return;
    for (let at = 2 * frame * dots; at < 2 * (frame + 1) * dots; at += 2) {
      pen.beginPath();
      pen.arc((bytes[at] * width) / size, (bytes[at + 1] * width) / size, DOT_RADIUS, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}

// One try: the directions chosen, or none if the participant leaves the check out.
export async function checkMotion(sitting) {
  $("second-try").hidden = sitting.motionTries > 1;
  show("motion");
  const loading = post("dots", { token: sitting.token });
  loading.catch(() => {}); // It is reported below, if the dots are wanted.
  if ((await pressed("start-dots", "no-dots")) === "no-dots") return [];
  const { clips, ...format } = await during(loading);
  show("dots");
  const directions = [];
  for (const clip of clips) {
    say("clip", "clip", { number: directions.length + 1, total: clips.length });
    const beganAt = await nextFrame();
    play(clip, format, beganAt);
    directions.push(Number((await choice(all("#arrows button"), beganAt)).button.value));
  }
  return directions;
}
