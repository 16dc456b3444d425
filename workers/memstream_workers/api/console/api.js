// Calls to the API. The key lasts as long as the tab.

import { plainly } from "./errors.js";

const STORED_KEY = "memstream.key";

export const hasKey = () => Boolean(sessionStorage.getItem(STORED_KEY));

/** Sign in by the link that `memstream console` prints, if that is the address. */
export function useLinkedKey() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return false;
  history.replaceState(null, "", location.pathname);
  useKey(key)
    .catch(() => {}) // The page then asks for a key, as it does without a link.
    .then(() => location.reload());
  return true;
}

/** Keep a key, once the server has accepted it. An empty one signs out. */
export async function useKey(key) {
  if (/[^!-~]/.test(key)) throw new Error("That is not an API key.");
  if (key) await call("status", {}, key);
  sessionStorage.setItem(STORED_KEY, key);
}

async function call(path, options, key = sessionStorage.getItem(STORED_KEY)) {
  const headers = { "content-type": "application/json" };
  if (key) headers.authorization = `Bearer ${key}`;
  // The status waits 5 seconds for a frozen Milvus before it says so.
  const signal = AbortSignal.timeout(path === "status" ? 10_000 : 120_000);
  const reply = await fetch(`v1/${path}`, { ...options, headers, signal, cache: "no-store" }).catch(
    () => Promise.reject(new Error("The server does not answer.")),
  );
  if (reply.ok) return reply;
  const said = await reply.json().catch(() => ({}));
  const error = new Error(plainly(said.error ?? `The server answered ${reply.status}.`));
  throw Object.assign(error, { status: reply.status });
}

/** Without what is absent or blank. */
export const given = (fields) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null && value !== ""));

export function open(path, params = {}) {
  const query = String(new URLSearchParams(given(params)));
  return call(query ? `${path}?${query}` : path, {});
}

export const get = async (path, params) => (await open(path, params)).json();

export const post = async (path, body) =>
  (await call(path, { method: "POST", body: JSON.stringify(body) })).json();

/** A write that must not look done while ingest has yet to apply it. */
export async function change(path, body) {
  const result = await post(path, body);
  if (result.pending) throw new Error("Recorded. It takes effect when ingest catches up.");
  return result;
}
