// What the participant has earned, and their ways out and back in.

import { $, all } from "./screens.js";

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function showCodes({ blocks, code, began, withdrawn }) {
  const handOffs = blocks.map((block) => block.handOff);
  const earned = [...new Set(handOffs.map((each) => each.code).filter(Boolean))];
  const { kind, url, fields = {}, button = "", note = "" } = handOffs.at(-1) ?? {};
  const set = (selector, properties) => all(selector).forEach((each) => Object.assign(each, properties));

  set(".own-code", { textContent: code });
  set(".earned", { hidden: !earned.length });
  set(".one-code", { hidden: earned.length > 1 });
  set(".several-codes", { hidden: earned.length < 2 });
  set(".claim", { textContent: note, hidden: !note });
  set(".way-back", { hidden: ["form", "redirect"].includes(kind) });
  set("#coming-back", { hidden: withdrawn && !earned.length });
  set("#withdraw", { hidden: !began || withdrawn });
  set("#show-codes", { hidden: !began || withdrawn || !(code || earned.length) });
  set("#return", { href: url, textContent: button, hidden: kind !== "redirect" });
  set("#submit", { textContent: button, hidden: kind !== "form" });
  for (const place of all(".completion")) {
    place.replaceChildren(...earned.flatMap((textContent) => [element("strong", { className: "code", textContent }), " "]));
  }
  for (const input of all("#hand-off-form input")) input.remove();
  if (kind !== "form") return;
  $("hand-off-form").action = url;
  $("hand-off-form").append(...Object.entries(fields).map(([name, value]) => element("input", { type: "hidden", name, value })));
}
