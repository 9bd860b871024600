// Keeps parts marked data-live up to date, and shows the whole page anew when its data-phase moves on.
// It never reloads, which would lose the messages, a form's errors and whatever has been typed.
const editedForms = new WeakSet();

async function refresh() {
  if (!document.querySelector("[data-live]")) return;
  const started = performance.now();
  if (!document.hidden) await update().catch(() => {}); // The server may be restarting.
  setTimeout(refresh, 1000 + 10 * Math.min(performance.now() - started, 500));
}

async function update() {
  const reply = await fetch(location.href);
  if (reply.status === 404) return location.assign(document.querySelector(".brand").href);
  if (!reply.ok) return;
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  const page = document.querySelector(".page");
  const freshPage = fresh.querySelector(".page");
  if (!freshPage) return; // The login has run out. Leaving now would lose what is typed.
  addMessages(fresh);
  const parts = [...page.querySelectorAll("[data-live]")];
  if (freshPage.dataset.phase !== page.dataset.phase || parts.some((part) => !fresh.getElementById(part.id))) {
    return replace(page, freshPage);
  }
  for (const part of parts) {
    const next = fresh.getElementById(part.id);
    if (next.textContent !== part.textContent || !next.matches("[data-live]")) replace(part, next);
  }
}

// The server gives each message once, to whichever request comes first.
function addMessages(fresh) {
  const arrived = fresh.querySelector(".messagelist");
  const shown = document.querySelector(".messagelist");
  if (arrived && shown) shown.append(...arrived.children);
  else if (arrived) document.querySelector("#content").before(arrived);
}

function replace(part, next) {
  const focused = document.activeElement;
  const opened = new Set([...part.querySelectorAll("details[open] > summary")].map((title) => title.textContent));
  const freshForms = new Map([...next.querySelectorAll("form")].map((form) => [formName(form), form]));
  for (const form of part.querySelectorAll("form")) {
    if (editedForms.has(form) || form.querySelector(".errorlist")) freshForms.get(formName(form))?.replaceWith(form);
  }
  for (const title of next.querySelectorAll("details > summary")) {
    if (opened.has(title.textContent)) title.parentElement.open = true;
  }
  part.replaceWith(next);
  if (focused.isConnected) focused.focus({ preventScroll: true });
}

function formName(form) {
  const firstField = form.querySelector(":is(input, select, textarea):not([type=hidden])");
  return `${form.getAttribute("action")} ${firstField?.name}`;
}

document.addEventListener("input", ({ target }) => {
  if (target.form) editedForms.add(target.form);
  const most = Number(target.dataset.most);
  if (most) target.setCustomValidity(target.files.length > most ? `Put more than ${most} files in a ZIP.` : "");
});

document.addEventListener("submit", (event) => {
  const button = event.submitter;
  const question = button?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  if (button?.dataset.busy) Object.assign(button, { textContent: button.dataset.busy, disabled: true });
});

setTimeout(refresh, 500);
