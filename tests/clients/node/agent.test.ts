import assert from "node:assert/strict";
import { test } from "node:test";
import {
  generateText,
  simulateReadableStream,
  stepCountIs,
  streamText,
  tool,
  wrapLanguageModel,
} from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Client, memoryMiddleware, Tools } from "memstream";
import { z } from "zod";

const client = new Client();
const down = new Client({ retries: 0, fetch: () => Promise.reject(new TypeError("no route")) });

type Reply = Awaited<ReturnType<MockLanguageModelV3["doGenerate"]>>;
const ending = {
  finishReason: { unified: "stop", raw: undefined },
  usage: {
    inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 1, text: 1, reasoning: 0 },
  },
} as const;

function scripted(...replies: Reply["content"][]) {
  return new MockLanguageModelV3({
    doGenerate: async () => ({ ...ending, warnings: [], content: replies.shift() ?? [] }),
  });
}

const calling = (toolName: string, input: object) =>
  ({ type: "tool-call", toolCallId: toolName, toolName, input: JSON.stringify(input) }) as const;

async function recorded(scope: string, session: string) {
  const { cursor } = await client.send({ scope, text: "A later write." });
  const { memories } = await client.session({ scope, session, after: cursor });
  return memories.map((memory) => `${memory.role}: ${memory.text}`);
}

test("the tools, in each API's form", async () => {
  const [scope, team] = [crypto.randomUUID(), crypto.randomUUID()];
  const tools = new Tools(client, scope, { read: [team] });
  await client.addNote({ scope: team, text: "The studio closes at six." });
  assert.equal(tools.schemas("openai").length, 8);
  assert.deepEqual(
    new Tools(client, null, { read: [team] }).schemas("anthropic").map((each) => each.name),
    ["search_memory", "fetch_memory", "recall_sessions", "recall_timeline", "recall_open_items"],
  );

  const add = { name: "add_memory", arguments: '{"text": "Ada fires at cone 6."}' };
  const saved = await tools.dispatch({ type: "function" as const, id: "1", function: add });
  const id = saved?.content.match(/^Saved (\S+),/)?.[1];
  const input = { id, version: 1, text: "Ada fires at cone 10." };
  const update = { type: "tool_use" as const, id: "2", name: "update_memory", input };
  assert.equal((await tools.dispatch(update))?.is_error, false);
  const read = { type: "function_call" as const, name: "fetch_memory", arguments: { id } };
  assert.match((await tools.dispatch(read))?.output ?? "", /cone 10/);
  assert.match((await tools.call("search_memory", { query: "studio" })).text, /shared1:/);
  assert.match((await tools.call("delete_memory", { id })).text, /^Deleted/);
  assert.equal(await tools.dispatch({ type: "tool_use", name: "weather" }), undefined);
});

test("a tool's failure is text for the model", async () => {
  const tools = new Tools(client, "tools");
  for (const [result, cause] of [
    [await tools.call("search_memory", "{"), /not valid JSON/],
    [await tools.call("search_memory", {}), /query/],
    [await tools.call("sing", {}), /no such tool/],
    [await new Tools(down, "tools").call("search_memory", { query: "a" }), /cannot reach/],
  ] as const) {
    assert.ok(result.isError);
    assert.match(result.text, cause);
  }
});

test("the middleware adds the context, and records each step once", async () => {
  const scope = crypto.randomUUID();
  await client.send({ scope, role: "user", text: "No peanuts at dinner." }, { wait: "searchable" });
  const inner = scripted(
    [calling("search_memory", { query: "dinner" }), calling("pantry", { shelf: 2 })],
    [{ type: "text", text: "A risotto." }],
    [{ type: "text", text: "Twenty minutes." }],
  );
  const middleware = memoryMiddleware(client, { scope, session: "s" });
  const model = wrapLanguageModel({ model: inner, middleware });
  const pantry = tool({ inputSchema: z.object({ shelf: z.number() }), execute: () => "rice" });
  const tools = { ...new Tools(client, scope).forAiSdk(), pantry };
  const asked = { role: "user", content: "What is for dinner?" } as const;
  const first = await generateText({ model, tools, messages: [asked], stopWhen: stepCountIs(2) });
  const next = { role: "user", content: "How long?" } as const;
  await generateText({ model, messages: [asked, ...first.response.messages, next] });

  const [opening] = inner.doGenerateCalls;
  assert.match(JSON.stringify(opening.prompt), /<memory>.*peanuts.*<\/memory>.*What is for dinner/);
  assert.match(JSON.stringify(opening.tools), /"required":\["query"\]/);
  assert.match(JSON.stringify(first.steps[0].toolResults), /peanuts/);
  assert.deepEqual(await recorded(scope, "s"), [
    "user: What is for dinner?",
    'assistant: pantry({"shelf":2})',
    "tool: rice",
    "assistant: A risotto.",
    "user: How long?",
    "assistant: Twenty minutes.",
  ]);
});

test("a streamed reply is recorded whole", async () => {
  const scope = crypto.randomUUID();
  const stream = simulateReadableStream({
    chunks: [
      { type: "text-start", id: "t" },
      { type: "text-delta", id: "t", delta: "Good " },
      { type: "text-delta", id: "t", delta: "morning." },
      { type: "text-end", id: "t" },
      { type: "finish", ...ending },
    ] as const,
  });
  const model = wrapLanguageModel({
    model: new MockLanguageModelV3({ doStream: { stream } }),
    middleware: memoryMiddleware(client, { scope, session: "s" }),
  });
  assert.equal(await streamText({ model, prompt: "Hello." }).text, "Good morning.");
  assert.deepEqual(await recorded(scope, "s"), ["user: Hello.", "assistant: Good morning."]);
});

test("the model answers while memory is down", async () => {
  const errors: unknown[] = [];
  const model = wrapLanguageModel({
    model: scripted([{ type: "text", text: "Hi." }]),
    middleware: memoryMiddleware(down, { scope: "a", onError: (error) => errors.push(error) }),
  });
  assert.equal((await generateText({ model, prompt: "Hello." })).text, "Hi.");
  assert.equal(errors.length, 2);
});

for (const cut of ["fails", "is cancelled", "is aborted"]) {
  test(`a stream that ${cut} is reported once, and the user's words are kept`, async () => {
    const [scope, abort, errors] = [crypto.randomUUID(), new AbortController(), [] as unknown[]];
    let [fail, heard] = [() => {}, () => {}];
    const reported = new Promise<void>((resolve) => {
      heard = resolve;
    });
    const source = new ReadableStream({
      start(controller) {
        controller.enqueue({ type: "text-delta", id: "t", delta: "Take 5" });
        fail = () => controller.error(new Error("the line dropped"));
      },
    });
    const onError = (error: unknown) => errors.push(error) && heard();
    const model = wrapLanguageModel({
      model: new MockLanguageModelV3({ doStream: { stream: source } }),
      middleware: memoryMiddleware(client, { scope, session: "s", onError }),
    });
    const { stream } = await model.doStream({
      prompt: [{ role: "user", content: [{ type: "text", text: "How much?" }] }],
      abortSignal: abort.signal,
    });
    const reader = stream.getReader();
    assert.equal((await reader.read()).value?.type, "text-delta");
    if (cut === "fails") {
      fail();
      await assert.rejects(reader.read(), /the line dropped/);
    } else if (cut === "is cancelled") {
      await reader.cancel();
    }
    abort.abort();
    await reported;
    assert.deepEqual(await recorded(scope, "s"), ["user: How much?"]);
    assert.match(errors.join(), /^Error: the stream ended early, so its reply was not recorded$/);
  });
}
