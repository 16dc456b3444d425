import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Client,
  Conflict,
  CursorExpired,
  Denied,
  type Event,
  InvalidInput,
  NotFound,
  Unavailable,
} from "memstream";

const client = new Client();
const newScope = () => `ts & co/${crypto.randomUUID()}?é`;

/** A client whose first requests meet these faults. */
function faulty(...faults: ((real: () => Promise<Response>) => Promise<Response>)[]) {
  const times: number[] = [];
  const failing: typeof fetch = (...request) => {
    times.push(performance.now());
    const real = () => fetch(...request);
    return faults.shift()?.(real) ?? real();
  };
  return { times, client: new Client({ fetch: failing }) };
}

const refusal = (status: number, wait: string) => async () =>
  Response.json({ error: "later" }, { status, headers: { "retry-after": wait } });

test("writes, reads and forgets", async () => {
  const scope = newScope();
  const sent = await client.send({ scope, session: "s", text: "The kiln was relined." });
  const { hits } = await client.search({ scope, query: "kiln", after: sent.cursor });
  assert.equal(hits[0].text, "The kiln was relined.");
  assert.equal((await client.sessions({ scope })).sessions[0].count, 1);
  assert.match((await client.context({ scope, query: "kiln" })).text, /relined/);
  await client.forget({ scope, ids: sent.ids });
  assert.deepEqual((await client.fetch({ scope, ids: sent.ids })).memories, []);
});

test("follows the changes", async () => {
  const scope = newScope();
  const { next } = await client.changes({ scope, after: "now" });
  const { ids } = await client.send({ scope, text: "The kiln was relined." });
  const [change] = (await client.changes({ scope, after: next, wait: 30 })).changes;
  assert.deepEqual([change.type, change.data.ids], ["memstream.memory.stored", ids]);
  await assert.rejects(client.changes({ scope, after: `f${next}` }), CursorExpired);
});

test("an exact write is refused rather than masked", async () => {
  const event = { scope: newScope(), text: "password=Tq7vLm92xe" };
  await assert.rejects(client.send(event, { exact: true }), /cannot be stored unchanged/);
  assert.equal((await client.send({ ...event, text: "Cone 6." }, { exact: true })).accepted, 1);
});

test("each refusal has its error", async () => {
  const scope = newScope();
  const { id, version } = await client.addNote({ scope, text: "Fires at cone 6." });
  await client.updateNote({ scope, id, version, text: "Fires at cone 10." });
  await assert.rejects(client.updateNote({ scope, id, version, text: "Cone 4." }), Conflict);
  await assert.rejects(client.noteHistory({ scope, id: "none" }), NotFound);
  await assert.rejects(new Client({ apiKey: "wrong" }).stats(), Denied);
  // @ts-expect-error: a misspelt field
  await assert.rejects(client.search({ scope, query: "", limt: 1 }), /limt: is not a known/);
  // @ts-expect-error: no text
  await assert.rejects(client.send({ scope }), InvalidInput);
});

test("a long send is split, and a bad event costs only itself", async () => {
  const scope = newScope();
  const events: Event[] = Array.from({ length: 1010 }, (_, n) => ({ scope, text: `pot ${n}` }));
  events[3].metadata = { count: 1n };
  events[500].text = "half a pair: \ud83d";
  events[700].text = "x".repeat(5 << 20);
  events[1005].importance = 7;
  const { client, times } = faulty();
  const result = await client.send(events.values(), { wait: "searchable" });
  assert.deepEqual(
    result.rejected.map((each) => each.index),
    [3, 500, 700, 1005],
  );
  assert.deepEqual([result.accepted, result.ids.length, times.length], [1006, 1006, 2]);
  assert.equal((await client.stats({ scope })).hot, 1006);
});

test("a send whose reply was lost is stored once", async () => {
  const scope = newScope();
  const { client, times } = faulty((real) => real().then(() => Promise.reject(new TypeError())));
  await client.send({ scope, text: "Once." }, { wait: "searchable" });
  assert.equal(times.length, 2);
  assert.equal((await client.stats({ scope })).hot, 1);
});

test("waits as long as Retry-After asks, within reason", async () => {
  const patient = faulty(refusal(429, "1"));
  await patient.client.stats();
  assert.ok(patient.times[1] - patient.times[0] >= 1000);

  const { client, times } = faulty(refusal(503, new Date(Date.now() + 3_600_000).toUTCString()));
  await assert.rejects(client.stats(), (e) => e instanceof Unavailable && e.retryAfterMs > 3e6);
  assert.equal(times.length, 1);
});

test("a time-out is Unavailable, and a signal ends the retries", async () => {
  const silent: typeof fetch = (_, init) =>
    new Promise((_, reject) => init?.signal?.addEventListener("abort", reject));
  const hasty = new Client({ fetch: silent, timeoutMs: 10, retries: 0 });
  await assert.rejects(hasty.stats(), Unavailable);

  const { client, times } = faulty(refusal(503, "50"));
  await assert.rejects(client.stats({}, { signal: AbortSignal.timeout(50) }), {
    name: "TimeoutError",
  });
  assert.equal(times.length, 1);
});
