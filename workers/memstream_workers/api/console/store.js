// What the server has said. A view asks for it at each redraw, and it is kept current while shown.

import { get, post } from "./api.js";

const entries = new Map();
let asked = new Set();
let ticks = 0;
let writes = 0;

/** A `revision` for what may change at any time. */
export const now = () => ticks;

/** Gives `{data, error}`, both unset at first. It is read again when `revision` changes. */
export const query = (path, params, revision) => watch(get, path, params, revision);

/** As `query`, for the routes that read by POST. */
export const ask = (path, body, revision) => watch(post, path, body, revision);

function watch(call, path, fields, revision) {
  const key = JSON.stringify([path, fields]);
  if (!entries.has(key)) entries.set(key, {});
  asked.add(key);
  const entry = entries.get(key);
  const wanted = `${revision} ${writes}`;
  const retry = entry.error && entry.tick !== ticks;
  if (!entry.busy && (entry.revision !== wanted || retry)) {
    Object.assign(entry, { busy: true, revision: wanted });
    load(entry, () => call(path, fields));
  }
  return entry;
}

async function load(entry, read) {
  try {
    Object.assign(entry, { data: await read(), error: null });
  } catch (error) {
    // Through an outage the last answer stays, under its error. A refusal voids it.
    const refused = error.status < 500 && error.status !== 429;
    Object.assign(entry, { error, data: refused ? null : entry.data });
  }
  Object.assign(entry, { busy: false, tick: ticks });
  m.redraw();
}

/** The first `count` pages, each read by `page(cursor)`. */
export function pages(count, page) {
  const found = [page(undefined)];
  while (found.length < count && found.at(-1).data?.next) found.push(page(found.at(-1).data.next));
  // A change to one page moves the next one's cursor. The old list stays until the new is whole.
  const [first] = found;
  if (isAnswered(found.at(-1))) first.whole = found.map(({ data, error }) => ({ data, error }));
  return first.whole?.length >= found.length ? first.whole : found;
}

const isAnswered = ({ data, error }) => Boolean(data || error);

/** Whether something that is shown has yet to get its first answer. */
export const isLoading = () => ![...entries.values()].every(isAnswered);

/** After a redraw: let go of what it did not show. */
export function sweep() {
  for (const key of entries.keys()) if (!asked.has(key)) entries.delete(key);
  asked = new Set();
}

export function tick() {
  ticks += 1;
  m.redraw();
}

/** Run something that writes, then read again all that is shown. */
export async function act(action) {
  try {
    return await action();
  } finally {
    writes += 1;
    m.redraw();
  }
}
