// Keeps parts marked data-live up to date, and reloads the page when its data-phase moves on.
let edited = false;

async function refresh() {
  if (!document.querySelector("[data-live]")) return;
  const started = performance.now();
  if (!document.hidden) await swapLiveParts().catch(() => {}); // The server may be restarting.
  setTimeout(refresh, 1000 + 10 * Math.min(performance.now() - started, 500));
}

async function swapLiveParts() {
  const reply = await fetch(location.href);
  if (reply.status === 404) return location.assign(document.querySelector(".brand").href);
  if (!reply.ok) return;
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  const phase = (page) => page.querySelector("[data-phase]")?.dataset.phase;
  if (phase(fresh) !== phase(document) && !edited) return location.replace(location.pathname + location.search);
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (!next) part.remove();
    else if (next.textContent !== part.textContent) part.replaceWith(next);
  }
}

document.addEventListener("input", ({ target }) => {
  edited = true;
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
