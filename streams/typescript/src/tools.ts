// The memory tools. The server runs them, so they behave alike from every language and over MCP.

import type { Client } from "./client.js";
import { InvalidInput, MemstreamError, Unavailable } from "./errors.js";
import { TOOLS } from "./generated/tools.js";
import { type CallOptions, encode } from "./transport.js";

export interface ToolOptions {
  /** Scopes that the tools may also read. */
  read?: readonly string[];
  /** No output is longer. Default: 8,000. */
  maxChars?: number;
}

export interface ToolResult {
  /** For the model, even when it is an error. */
  text: string;
  isError: boolean;
}

type Parameters = { type: "object"; [keyword: string]: unknown };
type About = { name: string; description: string };

interface Schema {
  openai: { type: "function"; function: About & { parameters: Parameters } };
  "openai-responses": About & { type: "function"; parameters: Parameters; strict: false };
  anthropic: About & { input_schema: Parameters };
}

type Answer = {
  function: { role: "tool"; tool_call_id: string; content: string };
  function_call: { type: "function_call_output"; call_id: string; output: string };
  tool_use: { type: "tool_result"; tool_use_id: string; content: string; is_error: boolean };
};

interface ToolCall {
  type?: string;
  id?: string;
  call_id?: string;
  name?: string;
  arguments?: unknown;
  input?: unknown;
  function?: { name: string; arguments: unknown };
}

interface RpcReply {
  result?: { content: { text: string }[]; isError?: boolean };
  error?: { message: string };
}

/** The tools, bound to one writable scope. With `null` there are only those that read. */
export class Tools {
  readonly #client: Client;
  readonly #binding: object;
  readonly #tools: (About & { parameters: Parameters })[];

  constructor(client: Client, scope: string | null, { read = [], maxChars }: ToolOptions = {}) {
    if (!scope && !read.length) {
      throw new InvalidInput("name a scope to write, or at least one to read");
    }
    this.#client = client;
    this.#binding = { scope, read, max_chars: maxChars };
    this.#tools = TOOLS.filter((tool) => scope || !tool.writes).map(({ writes, ...tool }) => tool);
  }

  /** For the request's `tools`. "openai" is Chat Completions. */
  schemas<Api extends keyof Schema>(api: Api): Schema[Api][] {
    return this.#tools.map(({ parameters, ...about }) => {
      const forms: Schema = {
        openai: { type: "function", function: { ...about, parameters } },
        "openai-responses": { type: "function", ...about, parameters, strict: false },
        anthropic: { ...about, input_schema: parameters },
      };
      if (!forms[api]) throw new InvalidInput(`api must be one of ${Object.keys(forms)}`);
      return structuredClone(forms[api]);
    });
  }

  /** Run one tool. A bad call, or a server that is down, is a result and not an exception. */
  async call(name: string, input: unknown, options?: CallOptions): Promise<ToolResult> {
    try {
      const params = { name, arguments: parsed(input) };
      const body = encode({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
      const { transport } = this.#client;
      const { result, error } = await transport.run<RpcReply>("/mcp", this.#binding, body, options);
      if (!result) throw new InvalidInput(error?.message);
      return { text: result.content.map((part) => part.text).join(""), isError: !!result.isError };
    } catch (error) {
      if (!(error instanceof MemstreamError)) throw error;
      const advice =
        error instanceof Unavailable ? " Go on without memory, and tell the user." : "";
      return { text: `Error: ${error.message.replace(/[^?.]$/, "$&.")}${advice}`, isError: true };
    }
  }

  /** The answer to a call in any API's form, in that form. Undefined if it is not for us. */
  dispatch<Call extends { type: string }>(
    call: Call,
    options?: CallOptions,
  ): Promise<Answer[Call["type"] & keyof Answer] | undefined>;
  async dispatch(call: ToolCall, options?: CallOptions) {
    const { type = "function", id, call_id } = call;
    const { name = "", arguments: input = call.input } = call.function ?? call;
    const isCall = ["function", "function_call", "tool_use"].includes(type);
    if (!isCall || !this.#tools.some((tool) => tool.name === name)) return undefined;
    const { text, isError } = await this.call(name, input, options);
    if (type === "function") return { role: "tool", tool_call_id: id, content: text };
    if (type === "function_call") return { type: "function_call_output", call_id, output: text };
    return { type: "tool_result", tool_use_id: id, content: text, is_error: isError };
  }

  /** For the `tools` of the AI SDK's `generateText` and `streamText`. */
  forAiSdk() {
    const entries = this.#tools.map(({ name, description, parameters }) => {
      const schema = () => structuredClone(parameters);
      // A Standard Schema that lets everything pass: the server's refusal tells the model more.
      const standard = {
        version: 1 as const,
        vendor: "memstream",
        validate: (value: unknown) => ({ value }),
        jsonSchema: { input: schema, output: schema },
      };
      const execute = async (input: unknown, options?: { abortSignal?: AbortSignal }) =>
        (await this.call(name, input, { signal: options?.abortSignal })).text;
      return [name, { description, inputSchema: { "~standard": standard }, execute }] as const;
    });
    return Object.fromEntries(entries);
  }
}

function parsed(input: unknown): object {
  let value = input || {};
  try {
    if (typeof value === "string") value = JSON.parse(value);
  } catch {
    throw new InvalidInput("the arguments are not valid JSON");
  }
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new InvalidInput("the arguments must be a JSON object");
  }
  return value;
}
