// Fetches and decodes pairs ahead, so that the next one needs no network.

import { Refused, send } from "./server.js";

const BUNDLE = 5;
const LEAST_AHEAD = 3;
const LOAD_TIMEOUT_MS = 30000;

async function decode(file) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file), alt: "", decoding: "sync" });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}

export class Photos {
  loads = new Map();

  constructor(token, stage) {
    Object.assign(this, { token, stage });
  }

  request(positions) {
    const body = { token: this.token, stage: this.stage, positions };
    const bundle = send("photos", body, { timeoutMs: LOAD_TIMEOUT_MS }).then((response) => response.formData());
    for (const position of positions) {
      const load = bundle.then(async (fields) => ({
        images: await Promise.all(["left", "right"].map((side) => decode(fields.get(`${position}/${side}`)))),
        receipt: fields.get(`${position}/receipt`),
        shapes: fields.has(`${position}/shapes`),
      }));
      this.loads.set(position, load);
      load.catch(() => this.loads.delete(position));
    }
  }

  // The first pair comes alone, so that a slow line shows it sooner.
  preload(upcoming) {
    if (upcoming.length && !this.loads.has(upcoming[0])) this.request(upcoming.slice(0, 1));
    const wanted = (position) => !this.loads.has(position);
    if (upcoming.slice(0, LEAST_AHEAD + 1).some(wanted)) this.request(upcoming.filter(wanted).slice(0, BUNDLE));
  }

  // The pair, or null if it did not load.
  async take(position) {
    this.preload([position]);
    try {
      return await this.loads.get(position);
    } catch (error) {
      if (error instanceof Refused) throw error;
      return null;
    } finally {
      this.loads.delete(position);
    }
  }
}
