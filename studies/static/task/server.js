// Talks to the server. Requests are safe to repeat, so anything but a refusal is tried until it arrives.

import { say } from "./screens.js";

const TIMEOUT_MS = 15000;
const RENEW_EVERY_MS = 30000;

export class Refused extends Error {
  constructor({ error, reason }) {
    super(error);
    this.reason = reason;
  }
}

export async function send(action, body, options = {}) {
  const signal = AbortSignal.timeout(options.timeoutMs ?? TIMEOUT_MS);
  const response = await fetch(`/t/${action}`, { method: "POST", body: JSON.stringify(body), credentials: "omit", signal, ...options });
  if (response.ok) return response;
  const reply = await response.json();
  throw reply.error ? new Refused(reply) : new Error(response.statusText);
}

export async function post(action, body, options) {
  for (let wait = 300; ; wait = Math.min(wait * 2, 5000)) {
    try {
      const reply = await (await send(action, body, options)).json();
      say("connection");
      return reply;
    } catch (error) {
      say("connection", error instanceof Refused ? "" : "offline");
      if (error instanceof Refused) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

// Browsers that block cookies block storage too; what is kept then lasts only as long as the page.
export function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(`pairlab:${key}`));
  } catch {
    return null;
  }
}

export function keep(key, value) {
  try {
    if (value === null) localStorage.removeItem(`pairlab:${key}`);
    else localStorage.setItem(`pairlab:${key}`, JSON.stringify(value));
  } catch {
    // As above.
  }
}

// Answers wait here until the server has committed them. A backlog goes in one request.
export class Outbox {
  constructor(sitting, onElsewhere) {
    Object.assign(this, { id: sitting.id, token: sitting.token, onElsewhere, renewedAt: Date.now() });
    this.unsent = recall(`unsent:${this.id}`) ?? [];
    this.given = new Set(this.unsent.map((answer) => answer.position));
  }

  add(answer) {
    this.given.add(answer.position);
    this.hold([...this.unsent, answer]);
    return this.flush();
  }

  hold(unsent) {
    this.unsent = unsent;
    keep(`unsent:${this.id}`, unsent.length ? unsent : null);
  }

  async flush() {
    while (this.unsent.length) await (this.sending ??= this.send().finally(() => (this.sending = null)));
  }

  async send() {
    const answers = this.unsent;
    const renew = Date.now() - this.renewedAt > RENEW_EVERY_MS;
    const { elsewhere } = await post("answers", { token: this.token, answers, renew });
    if (renew) this.renewedAt = Date.now();
    this.hold(this.unsent.slice(answers.length));
    if (elsewhere) this.onElsewhere();
  }
}
