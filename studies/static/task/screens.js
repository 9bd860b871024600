// Which screen is showing, and waiting for the participant.

export const $ = (id) => document.getElementById(id);
export const all = (selector) => [...document.querySelectorAll(selector)];
export const start = JSON.parse($("start").textContent);

let turn = 0;

// Abandons the step under way: nothing that it awaits through `during` will wake it.
export function interrupt() {
  turn += 1;
}

export function during(promise) {
  const mine = turn;
  return new Promise((resolve, reject) =>
    promise.then(
      (value) => mine === turn && resolve(value),
      (error) => mine === turn && reject(error),
    ),
  );
}

export const wait = (ms) => during(new Promise((resolve) => setTimeout(resolve, ms)));
export const nextFrame = () => during(new Promise(requestAnimationFrame));

// The second half of a double click was meant for the screen before.
export function pressed(...ids) {
  return during(new Promise((resolve) => ids.forEach((id) => ($(id).onclick = (event) => event.detail < 2 && resolve(id)))));
}

export function submitted(form) {
  return during(new Promise((resolve) => (form.onsubmit = (event) => (event.preventDefault(), resolve()))));
}

export function say(id, key, values = {}) {
  const text = key ? start.words[key].replace(/%\((\w+)\)s|%(%)/g, (_, name, sign) => sign ?? values[name]) : "";
  if ($(id).textContent !== text) $(id).textContent = text;
}

function reveal(body, id) {
  for (const section of body.querySelectorAll("section")) section.hidden = section.id !== id;
  for (const part of body.querySelectorAll("main > div")) part.hidden = true;
  body.classList.toggle("answering", id === "trial");
}

// `parts` are shown below the screen, where the page has them.
export function show(id, ...parts) {
  reveal(document.body, id);
  for (const part of parts) if ($(part)) $(part).hidden = false;
  $(id).querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

// The width that each photo would get, from an unseen copy of the page.
export function photoRoom() {
  const copy = document.body.cloneNode(true);
  reveal(copy, "trial");
  for (const status of copy.querySelectorAll(".statuses p")) status.replaceChildren();
  Object.assign(copy.style, { position: "fixed", inset: "0 auto auto 0", width: "100vw", visibility: "hidden" });
  document.body.append(copy);
  const room = copy.querySelector(".frame").clientWidth;
  copy.remove();
  return room;
}
