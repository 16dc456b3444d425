// Dead letters: why each was refused, a way to correct and replay it, and what it became.

import { post } from "./api.js";
import { causesOf } from "./errors.js";
import { moment } from "./format.js";
import { memoryCard } from "./memory.js";
import { here, hrefOf, within } from "./place.js";
import { ask, now, pages, query } from "./store.js";
import {
  action,
  announce,
  badge,
  field,
  item,
  link,
  listed,
  pageCount,
  problem,
  shown,
} from "./ui.js";

const OUTCOMES = {
  stored: ["Stored", "note"],
  pending: ["Replayed, waiting for ingest", "plain"],
  superseded: ["Not stored: superseded", "plain"],
  dropped: ["Not stored: dropped", "plain"],
};

/** The letters that are being worked on. They stay when new ones push them off the last page. */
const opened = new Map();
let anyPending = false;

export function lettersPage(status) {
  const dismissed = Boolean(here().dismissed);
  const revision = `${status.dead_letters} ${anyPending && now()}`;
  const page = (cursor) => query("dead-letters", { page: cursor, dismissed }, revision);
  const read = withOpened(pages(pageCount(), page), dismissed);
  anyPending = lettersOf(read).some((letter) => letter.replayed === "pending");
  const row = (letter) => m(Letter, { key: letter.id, letter, revision });
  return m(
    "section.stack#content[tabindex=-1]",
    m("h1", dismissed ? "Dismissed letters" : "Dead letters"),
    m(
      "p.muted",
      dismissed
        ? "They are no longer counted. You can still replay one until it expires. "
        : "Records that could not become memories. Open one to correct and replay it, or to dismiss it. ",
      dismissed
        ? link("Show the others", within({ view: "letters" }))
        : link("Show dismissed letters", within({ view: "letters", dismissed: true })),
    ),
    listed(read, "letters", row, dismissed ? "No letter is dismissed." : "No dead letters."),
  );
}

const lettersOf = (read) => read.flatMap(({ data }) => data?.letters ?? []);

function withOpened(read, dismissed) {
  const present = new Set(lettersOf(read).map(({ id }) => id));
  const absent = [...opened.values()].filter(
    (letter) => letter.dismissed === dismissed && !present.has(letter.id),
  );
  const last = read.findLast(({ data }) => data);
  return read.map((page) =>
    page === last
      ? { ...page, data: { ...page.data, letters: [...page.data.letters, ...absent] } }
      : page,
  );
}

function Letter() {
  let [wasOpened, value, refusal] = [false, undefined, null];

  async function answer(verb, fields) {
    refusal = null;
    const [result] = (await post(`dead-letters/${verb}`, fields)).results;
    const went = ["stored", "pending", "dismissed"].includes(result.outcome);
    refusal = went ? null : `Not ${verb}ed: ${causesOf(result.detail)}.`;
    if (went) opened.delete(result.id);
    if (result.outcome === "dismissed") announce(`Dismissed the letter ${result.id}.`);
  }

  function editor(letter) {
    const ids = [letter.id];
    const damaged = letter.value == null;
    const pending = letter.replayed === "pending";
    const input = {
      defaultValue: value ?? letter.value,
      oninput(event) {
        value = event.target.value;
        opened.set(letter.id, letter);
      },
    };
    return [
      damaged
        ? m("p.muted", "This is a damaged record of the log, and holds no event to replay.")
        : field("Value", m("textarea.code[rows=6]", { spellcheck: false, ...input })),
      refusal && problem(refusal),
      m(
        ".actions",
        !pending && !letter.dismissed && action("Dismiss", () => answer("dismiss", { ids })),
        !damaged && action("Replay", () => answer("replay", { ids, value }), "primary"),
      ),
    ];
  }

  return {
    onremove: ({ attrs }) => opened.delete(attrs.letter.id),
    view({ attrs: { letter, revision } }) {
      const whole = wasOpened && query("dead-letter", { id: letter.id }, revision);
      const inside = (read) => (read.replayed === "stored" ? became(read) : editor(read));
      function ontoggle({ target }) {
        wasOpened ||= target.open;
        if (target.open) opened.set(letter.id, letter);
        else if (value === undefined) opened.delete(letter.id);
      }
      return m(
        "details.card.letter",
        { ontoggle, ...item(letter.id) },
        summary(whole?.data ?? letter),
        whole && m(".stack.inside", shown(whole, inside)),
      );
    },
  };
}

function became({ scope, memory_id: id, value }) {
  const view = { scope, writable: true, revision: () => null };
  const card = ({ memories: [memory] }) =>
    memory
      ? [
          m(
            "p[role=status]",
            "It became ",
            link("this memory", hrefOf(memory)),
            " in ",
            m("bdi.title", scope),
            ".",
          ),
          [memoryCard(memory, view)],
        ]
      : m("p.muted", "The memory that it became is hidden, or has expired.");
  return [
    id == null
      ? m("p.muted[role=status]", "It was stored, but its memory can no longer be found.")
      : shown(ask("fetch", { scope, ids: [id] }), card),
    value && [m("p.muted", "The record as it arrived:"), m("pre.block.code", value)],
  ];
}

function summary(letter) {
  const where = `${letter.source}, partition ${letter.partition}, offset ${letter.offset}`;
  const unanswered = letter.dismissed ? ["Dismissed", "plain"] : ["Waiting", "bad"];
  return m(
    "summary",
    m("bdi.title", causesOf(letter.reason)),
    badge(...(OUTCOMES[letter.replayed] ?? unanswered)),
    !letter.replayed && letter.replayable && badge("Would pass today"),
    letter.truncated && badge("Cut short"),
    m("span.muted", `Letter ${letter.id} · ${moment(letter.time)} · from ${where}`),
  );
}
