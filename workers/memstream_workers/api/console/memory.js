// One memory as a card, with what can be done to it.

import { change, get, post } from "./api.js";
import { hasDialog } from "./dialog.js";
import { editDialog } from "./editing.js";
import { forget } from "./forget.js";
import { excerpt, moment, number } from "./format.js";
import { hrefOf } from "./place.js";
import { ask } from "./store.js";
import { action, badge, button, item, link, problem, target } from "./ui.js";

const SHOWN_CHARS = 900;
const FAILURE_FLAGS = ["is_error", "error", "failed", "exit_code"];
const FAILURE_TEXT = /^\s*(\{\s*"error"|error\b|fatal\b|traceback \(|\w*(error|exception):)/i;

export const isResult = ({ kind, role }) =>
  kind === "tool_result" || (role === "tool" && kind !== "tool_call");

export function hasFailed(memory) {
  const flag = FAILURE_FLAGS.find((name) => name in memory.metadata);
  if (flag) return Boolean(memory.metadata[flag]) && (isResult(memory) || Boolean(memory.tool));
  return isResult(memory) && FAILURE_TEXT.test(memory.text);
}

export const time = (when) => m("time.muted", { datetime: when }, moment(when));

/**
 * `view` is `{scope, writable, revision}`. Of the options, `extra` goes under the text, `named`
 * marks it as the address's turn, and `placed` says that it stands in its place already.
 */
export const memoryCard = (memory, view, options = {}) =>
  m(Card, { key: memory.id, memory, view, options });

function Card() {
  let whole = false;
  function body(memory, view) {
    const { scope, id, text, passage, length } = memory;
    const read = whole && passage && ask("fetch", { scope, ids: [id] }, view.revision());
    const full = read?.data?.memories[0]?.text ?? text;
    const label = whole ? "Show less" : `Show all ${number(length)} characters`;
    const code = memory.kind === "tool_call" || isResult(memory);
    return [
      m(
        "p.text[dir=auto]",
        { class: code ? "code" : "" },
        whole ? full : excerpt(text, SHOWN_CHARS),
      ),
      read?.error && problem(read.error.message),
      (passage || text.length > SHOWN_CHARS) &&
        button(label, () => (whole = !whole), "quiet", { "aria-expanded": String(whole) }),
    ];
  }
  return {
    view({ attrs: { memory, view, options } }) {
      const failed = options.failed || hasFailed(memory);
      return m(
        "article.card.memory",
        { class: failed ? "failed" : "", ...target(options.named), ...item(memory.id) },
        m(".meta", about(memory, failed), m(".actions", actions(memory, view, options))),
        body(memory, view),
        options.extra,
      );
    },
  };
}

function about(memory, failed) {
  const isNote = memory.layer === "note";
  return [
    m(
      "bdi.who",
      { title: `id ${memory.id}` },
      memory.actor ?? memory.tool ?? memory.role ?? memory.kind,
    ),
    time(memory.time),
    isNote ? badge("note", "note") : badge(memory.tier, memory.tier),
    !isNote && memory.kind !== "message" && badge(memory.kind),
    memory.pinned && badge("pinned", "note"),
    failed && badge("failed", "bad"),
  ];
}

function actions(memory, view, { placed, forgotten }) {
  const { scope, id, pinned, layer, session } = memory;
  if (layer === "note") return link("Open note", hrefOf(memory));
  const what = ["“", m("bdi", excerpt(memory.text, 60)), "”"];
  const pin = () => change(pinned ? "unpin" : "pin", { scope, ids: [id] });
  return [
    !placed && session && link("Open in session", hrefOf(memory)),
    view.writable && [
      action(pinned ? "Unpin" : "Pin", pin, "quiet"),
      action("Edit", () => edit(memory), "quiet"),
      button("Forget", () => forget(what, { ids: [id] }, view, forgotten), "quiet"),
    ],
  ];
}

async function edit({ scope, id }) {
  const reread = async () => (await post("fetch", { scope, ids: [id] })).memories[0] ?? null;
  const read = await reread();
  // While the reply was under way, the reader may have begun something else.
  if (hasDialog()) return;
  if (!read) throw new Error("This memory no longer exists.");
  const save = ({ text }, base, newId) =>
    base ? post("edit", { scope, id, version: base.version, text }) : add(scope, text, newId);
  editDialog({ noun: "memory", item: read, save, reread });
}

export async function add(scope, text, id) {
  if (!(await get("switches", { scope })).recording) {
    throw new Error("Recording is off in this scope, so nothing can be added.");
  }
  await change("events?wait=searchable", { scope, id, text, role: "user" });
}
