// Talks to the server. Requests are safe to repeat, so anything but a refusal is tried until it arrives.

export class Refused extends Error {}

const TIMEOUT_MS = 15000;
const RENEW_EVERY_MS = 30000;

export async function post(action, body) {
  const status = document.getElementById("connection");
  for (let wait = 300; ; wait = Math.min(wait * 2, 5000)) {
    try {
      const signal = AbortSignal.timeout?.(TIMEOUT_MS);
      const response = await fetch(`/t/${action}`, { method: "POST", body: JSON.stringify(body), credentials: "omit", signal });
      const reply = await response.json();
      if (response.ok || reply.error) status.textContent = "";
      if (response.ok) return reply;
      if (reply.error) throw new Refused(reply.error);
    } catch (error) {
      if (error instanceof Refused) throw error;
    }
    status.textContent = "The connection has dropped. Keep this page open: your answers will be sent when it is back.";
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

// Browsers that block cookies block storage too; unsent answers then last only as long as the page.
function inStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

// Answers wait here until the server has committed them. A backlog goes in one request.
export class Outbox {
  constructor(sitting) {
    this.token = sitting.token;
    this.key = `pairlab:${location.pathname}:${sitting.id}`;
    this.unsent = JSON.parse(inStorage((storage) => storage.getItem(this.key))) ?? [];
    this.renewedAt = Date.now();
  }

  add(answer) {
    this.keep([...this.unsent, answer]);
    return this.flush();
  }

  keep(unsent) {
    this.unsent = unsent;
    inStorage((storage) => (unsent.length ? storage.setItem(this.key, JSON.stringify(unsent)) : storage.removeItem(this.key)));
  }

  async flush() {
    while (this.unsent.length) await (this.sending ??= this.send().finally(() => (this.sending = null)));
  }

  async send() {
    const answers = this.unsent;
    const renew = Date.now() - this.renewedAt > RENEW_EVERY_MS;
    await post("answers", { token: this.token, answers, renew });
    if (renew) this.renewedAt = Date.now();
    this.keep(this.unsent.slice(answers.length));
  }
}
