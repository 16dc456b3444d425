import { InvalidInput } from "./errors.js";
import { Routes, type Schemas } from "./generated/routes.js";
import { type CallOptions, encode } from "./transport.js";

export type Event = Schemas["Event"];
export type SendResult = Schemas["SendResult"];

export interface SendOptions extends CallOptions {
  /** Return only once the events have got this far. Default: once they are durable. */
  wait?: "searchable" | "refined";
  /** With `false`, as in an import, an id that was forgotten stays forgotten. */
  revive?: boolean;
  /** With `true`, an event that would be masked or cut is rejected instead. */
  exact?: boolean;
}

const BATCH_EVENTS = 1000;
const BATCH_BYTES = 4 << 20;

/** Each method takes its route's fields, and may throw `InvalidInput`, `Denied` or `Unavailable`. */
export class Client extends Routes {
  /** A bad event among many is listed in `rejected`; a single one throws `InvalidInput`. */
  async send(
    events: Event | Iterable<Event> | AsyncIterable<Event>,
    options: SendOptions = {},
  ): Promise<SendResult> {
    const total: SendResult = { accepted: 0, ids: [], rejected: [], cursor: "", pending: false };
    let batch: { index: number; line: string }[] = [];
    let size = 0;

    const deliver = async (wait: SendOptions["wait"]) => {
      const { revive, exact } = options;
      const query = { wait, revive, exact, after: total.cursor || null };
      // As lines, so that one which the server cannot read costs only itself.
      const body = batch.map((each) => each.line).join("\n");
      const reply = await this.transport.run<SendResult>("/v1/events", query, body, options);
      total.accepted += reply.accepted;
      total.ids.push(...reply.ids);
      for (const { index, error } of reply.rejected) {
        total.rejected.push({ index: batch[index]?.index ?? index, error });
      }
      total.cursor = reply.cursor;
      total.pending ||= reply.pending;
      [batch, size] = [[], 0];
    };

    let index = -1;
    for await (const event of isMany(events) ? events : [events]) {
      index++;
      let encoded: { line: string; bytes: number };
      try {
        encoded = asLine(event);
      } catch (error) {
        if (!(error instanceof InvalidInput)) throw error;
        total.rejected.push({ index, error: error.message });
        continue;
      }
      if (batch.length === BATCH_EVENTS || size + encoded.bytes > BATCH_BYTES) {
        // Each cursor takes in the one before, so the last request's wait covers them all.
        await deliver(options.wait === "refined" ? "refined" : undefined);
      }
      batch.push({ index, line: encoded.line });
      size += encoded.bytes;
    }
    if (batch.length) await deliver(options.wait);

    if (!isMany(events) && total.rejected[0]) throw new InvalidInput(total.rejected[0].error);
    total.rejected.sort((a, b) => a.index - b.index);
    return total;
  }
}

function isMany(events: unknown): events is Iterable<Event> | AsyncIterable<Event> {
  if (typeof events !== "object" || events === null) return false;
  return Symbol.iterator in events || Symbol.asyncIterator in events;
}

/** An id is assigned here, so that a retried request cannot store the event twice. */
function asLine(event: Event) {
  if (typeof event !== "object" || event === null || Array.isArray(event)) {
    throw new InvalidInput("an event must be an object");
  }
  const hasId = (event.id ?? "") !== "";
  const line = encode(hasId ? event : { ...event, id: crypto.randomUUID().replaceAll("-", "") });
  const bytes = new TextEncoder().encode(line).length;
  if (bytes > BATCH_BYTES) {
    throw new InvalidInput(`the event is ${bytes} bytes; the limit of its text is 512 KiB`);
  }
  return { line, bytes };
}
