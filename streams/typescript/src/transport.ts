// How the client reaches the server, and how its refusals become errors.

import {
  Conflict,
  CursorExpired,
  Denied,
  InvalidInput,
  MemstreamError,
  NotFound,
  Unavailable,
} from "./errors.js";
import { currentProcess, localUrl, type Pass, passFor } from "./owner.js";

export interface ClientOptions {
  /** Default: `MEMSTREAM_URL`, or `http://127.0.0.1:8700`. */
  url?: string;
  /** Default: `MEMSTREAM_API_KEY`, or the owner's key if a server on this machine asks for it. */
  apiKey?: string;
  /** For each attempt. Default: a minute. */
  timeoutMs?: number;
  /** How often to try again after `Unavailable`. Default: 3. */
  retries?: number;
  fetch?: typeof fetch;
}

export interface CallOptions {
  /** Ends the call with its retries, which then throws the signal's reason. */
  signal?: AbortSignal | undefined;
}

const LONGEST_WAIT_MS = 60_000;
// These take as long as a pass over the store.
const SLOW = new Set(["/v1/copy", "/v1/dream", "/v1/tier", "/v1/verify"]);
const ERRORS: Record<number, typeof MemstreamError> = {
  401: Denied,
  403: Denied,
  404: NotFound,
  409: Conflict,
  410: CursorExpired,
  429: Unavailable,
};

export class Transport {
  readonly url: string;
  readonly #headers: Record<string, string>;
  readonly #timeoutMs: number;
  readonly #retries: number;
  readonly #fetch: typeof fetch | undefined;
  #pass: Pass | undefined;

  constructor(options: ClientOptions) {
    const env = currentProcess()?.env;
    this.url = (options.url || env?.MEMSTREAM_URL || localUrl()).replace(/\/+$/, "");
    if (!/^https?:\/\//.test(this.url)) {
      throw new InvalidInput(`the server's URL must start with http:// or https://: ${this.url}`);
    }
    const key = options.apiKey || env?.MEMSTREAM_API_KEY;
    this.#headers = {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...(key && { authorization: `Bearer ${key}` }),
    };
    this.#timeoutMs = options.timeoutMs ?? 60_000;
    this.#retries = options.retries ?? 3;
    this.#fetch = options.fetch;
  }

  get<T>(path: string, query: object, options?: CallOptions): Promise<T> {
    return this.run(path, query, null, options);
  }

  async post<T>(path: string, fields: object, options?: CallOptions): Promise<T> {
    return this.run(path, {}, encode(fields), options);
  }

  /** One request, which must be safe to repeat. */
  async run<T>(path: string, query: object, body: string | null, options: CallOptions = {}) {
    for (let attempt = 0; ; attempt++) {
      try {
        return (await this.#attempt(path, query, body, options.signal)) as T;
      } catch (error) {
        const mayRetry = error instanceof Unavailable && attempt < this.#retries;
        if (!mayRetry || error.retryAfterMs > LONGEST_WAIT_MS) throw error;
        // Random, so that callers who were refused together do not return together.
        const backoffMs = 100 + Math.random() * Math.min(250 * 2 ** attempt, 5000);
        await sleep(error.retryAfterMs + backoffMs, options.signal);
      }
    }
  }

  async #attempt(path: string, query: object, body: string | null, signal?: AbortSignal) {
    signal?.throwIfAborted();
    // AbortSignal.any is missing from some edge runtimes.
    const ending = new AbortController();
    const abort = () => ending.abort(new Error(`no answer in ${this.#timeoutMs} ms`));
    const timer = SLOW.has(path) ? undefined : setTimeout(abort, this.#timeoutMs);
    signal?.addEventListener("abort", abort);
    const request = (pass?: Pass) =>
      (this.#fetch ?? fetch)((pass?.url ?? this.url) + path + search(query), {
        method: body === null ? "GET" : "POST",
        headers: { ...this.#headers, ...(pass && { authorization: `Bearer ${pass.token}` }) },
        body,
        redirect: "manual",
        signal: ending.signal,
      });
    let response: Response;
    let text: string;
    try {
      response = await request(this.#pass);
      text = await response.text();
      const run = this.#headers.authorization ? null : response.headers.get("memstream-run");
      const pass = passFor(this.url, run);
      if (pass) {
        this.#pass = pass;
        response = await request(pass);
        text = await response.text();
      }
    } catch (error) {
      signal?.throwIfAborted();
      const why = error instanceof Error ? (error.cause ?? error.message) : error;
      const message = `cannot reach memstream at ${this.url} (${why}); is it running?`;
      throw new Unavailable(message, { cause: error });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
    return this.#read(response, decode(text));
  }

  #read({ ok, status, statusText, headers }: Response, reply?: Record<string, unknown>) {
    // A send of which nothing was accepted is a 422 with the usual reply.
    if (reply && (ok || (status === 422 && reply.rejected))) return reply;
    if (ok) throw new MemstreamError(`${this.url} did not answer as memstream does`);
    const message =
      typeof reply?.error === "string"
        ? reply.error
        : `${this.url} answered ${status} ${statusText}`;
    const error = new (ERRORS[status] ?? (status >= 500 ? Unavailable : InvalidInput))(message);
    if (error instanceof Unavailable) error.retryAfterMs = waitMs(headers.get("retry-after") ?? "");
    throw error;
  }
}

export function encode(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    throw new InvalidInput(`cannot be sent as JSON: ${error}`);
  }
}

function decode(text: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(text);
    return value && typeof value === "object" ? value : undefined;
  } catch {
    return undefined;
  }
}

function search(query: object): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((each) => [name, String(each)]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** Retry-After is seconds, as we send it, or a date, as a proxy may. */
function waitMs(header: string): number {
  if (/^\d+$/.test(header)) return Number(header) * 1000;
  return Math.max(0, Date.parse(header) - Date.now()) || 0;
}

function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
}
