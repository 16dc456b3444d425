import type { Client } from "./client.js";
import { InvalidInput } from "./errors.js";
import { type Message, type Part, partsOf, stepsOf } from "./steps.js";

export interface MiddlewareOptions {
  /** Whose memory to read and write. */
  scope: string;
  /** Scopes that are only read. */
  read?: readonly string[];
  /** The conversation's id. Default: a new one for each middleware. */
  session?: string;
  /** The user's name. */
  actor?: string;
  agent?: string;
  /** Of the context. Default: 2,000. */
  maxTokens?: number;
  /** The longest that reading, and then recording, may hold up a call. Default: 5 seconds. */
  timeoutMs?: number;
  /** Hears why memory was not read or written. The call goes on, unless this throws. */
  onError?: (error: unknown) => void;
}

type Params = { prompt: Message[]; abortSignal?: AbortSignal | undefined };
type Chunk = Part & { id?: string; delta?: string };

/** For the AI SDK's `wrapLanguageModel`: adds the context to each call, and records the turn. */
export function memoryMiddleware(client: Client, options: MiddlewareOptions) {
  const { scope, read = [], session = crypto.randomUUID(), actor = null, agent = null } = options;
  const { maxTokens = 2000, timeoutMs = 5000 } = options;
  const { onError = (error) => console.warn(`memstream: going on without memory: ${error}`) } =
    options;
  if (!scope) throw new InvalidInput("name a scope");
  const inTime = () => ({ signal: AbortSignal.timeout(timeoutMs) });
  let cursor: string | null = null;
  let clock = 0;

  /** Sessions are read by time, so it must rise even within a millisecond. */
  function tick() {
    clock = Math.max(Date.now(), clock + 1);
    return new Date(clock).toISOString();
  }

  /** What precedes the model's last reply was recorded with that reply. */
  async function record({ prompt }: Params, reply: Part[]) {
    const fresh = prompt.slice(prompt.map((message) => message.role).lastIndexOf("assistant") + 1);
    const events = [...fresh, { role: "assistant", content: reply }]
      .flatMap(stepsOf)
      .map((step) => ({ ...step, scope, session, agent, time: tick() }))
      .map((event) => (event.role === "user" ? { ...event, actor } : event));
    try {
      const result = await client.send(events, inTime());
      cursor = result.cursor || cursor;
      if (result.rejected[0]) throw new InvalidInput(result.rejected[0].error);
    } catch (error) {
      onError(error);
    }
  }

  return {
    specificationVersion: "v3" as const,

    async transformParams<P extends Params>({ params }: { params: P }): Promise<P> {
      const asked = params.prompt.filter((message) => message.role === "user").at(-1);
      if (!asked) return params;
      const said = stepsOf(asked).map((step) => step.text);
      // A query may be 64 KiB.
      const query = [...said.join("\n").slice(0, 32_000)].slice(0, 15_000).join("");
      const request = { scopes: [scope, ...read], query, session, max_tokens: maxTokens };
      const reading = client.context({ ...request, user: actor, after: cursor }, inTime());
      const found = await reading.catch(onError);
      if (!found?.text) return params;
      const content = [{ type: "text", text: `${found.text}\n\n` }, ...partsOf(asked)];
      const prompt = params.prompt.map((each) => (each === asked ? { ...each, content } : each));
      return { ...params, prompt };
    },

    // Recording follows the reply, so that a call which the SDK retries is recorded once.
    async wrapGenerate<R extends { content: Part[] }>(call: {
      doGenerate: () => PromiseLike<R>;
      params: Params;
    }): Promise<R> {
      const result = await call.doGenerate();
      await record(call.params, result.content);
      return result;
    },

    async wrapStream<R extends { stream: ReadableStream<Chunk> }>(call: {
      doStream: () => PromiseLike<R>;
      params: Params;
    }): Promise<R> {
      const result = await call.doStream();
      const reader = result.stream.getReader();
      const reply = new Map<unknown, Part>();
      let recording: Promise<void> | undefined;

      // Half a reply may say the opposite of the whole, so only what led to it is kept.
      function cutShort(cause: unknown) {
        const error = new Error("the stream ended early, so its reply was not recorded", { cause });
        recording ??= record(call.params, []).then(() => onError(error));
        return recording;
      }

      const signal = call.params.abortSignal;
      let aborted = () => {};
      const ended = () => signal?.removeEventListener("abort", aborted);

      const stream = new ReadableStream<Chunk>({
        start(controller) {
          // A caller that aborts may neither read on nor cancel.
          aborted = () => cutShort(signal?.reason).catch((error) => controller.error(error));
          signal?.addEventListener("abort", aborted, { once: true });
        },
        async pull(controller) {
          const { done, value } = await reader.read().catch(async (error) => {
            ended();
            await cutShort(error);
            throw error;
          });
          if (!done) {
            gather(reply, value);
            return controller.enqueue(value);
          }
          ended();
          // Before the stream ends, since an edge runtime may stop as soon as it has.
          recording ??= record(call.params, [...reply.values()]);
          await recording;
          controller.close();
        },
        async cancel(reason) {
          ended();
          await Promise.all([cutShort(reason), reader.cancel(reason)]);
        },
      });
      return { ...result, stream };
    },
  };
}

function gather(reply: Map<unknown, Part>, chunk: Chunk) {
  if (chunk.type === "text-delta") {
    reply.set(chunk.id, { type: "text", text: (reply.get(chunk.id)?.text ?? "") + chunk.delta });
  } else if (chunk.type === "tool-call" || chunk.type === "tool-result") {
    reply.set(chunk, chunk);
  }
}
