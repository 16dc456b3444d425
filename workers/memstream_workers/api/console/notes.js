// The notes: `memory.md`, the tree, and each note with its sources and history.

import { get, post } from "./api.js";
import { contents } from "./contents.js";
import { openDialog } from "./dialog.js";
import { editDialog } from "./editing.js";
import { count, day, excerpt, number } from "./format.js";
import { memoryCard, time } from "./memory.js";
import { changed, here } from "./place.js";
import { ask, query } from "./store.js";
import { action, announce, badge, button, empty, field, item, link, shown, target } from "./ui.js";

const MAX_SOURCES = 200;
const OUTCOMES = ["added", "merged", "superseded", "dropped", "forgotten"];

let dreamt = {};

export function notesTab(view) {
  const { scope } = view;
  const dream = async () => (dreamt = { scope, result: await post("dream", { scope }) });
  function tree({ notes, grounds }) {
    if (!notes.length) return empty("No notes yet. Dreaming writes them.");
    const entries = notes.map((note) => ({ steps: note.path.split("/"), note }));
    return m(
      ".tree",
      m(
        "details#index",
        { oncreate: unfold },
        m("summary", "memory.md"),
        m(".branch", shown(query("notes/file", { scope }, view.revision()), contents)),
      ),
      branches(entries, { ...view, grounds, notes: new Map(notes.map((note) => [note.id, note])) }),
    );
  }
  return [
    view.writable &&
      m(
        ".actions",
        action("Dream now", dream),
        button("Add note", () => write(null, scope)),
      ),
    m("#dreamt[role=status]", dreamt.scope === scope && m("p.done", told(dreamt.result))),
    shown(query("notes", { scope }, view.revision()), tree),
    shown(query("notes", { scope, dropped: true }, view.revision()), (list) => dropped(list, view)),
  ];
}

function dropped({ notes }, view) {
  if (!notes.length) return null;
  return m(
    "details#dropped",
    m("summary", "Dropped when their episodes were read again", badge(number(notes.length))),
    m(
      ".branch",
      notes.map((note) => pastCard({ ...note, status: "dropped" }, view)),
    ),
  );
}

const unfold = ({ dom }) => (dom.open = true);

function told(result) {
  const did = OUTCOMES.filter((name) => result[name]).map((n) => `${number(result[n])} ${n}`);
  const read = `Read ${count(result.read, "episode")}.`;
  return did.length ? `${read} Notes: ${did.join(", ")}.` : `${read} ${result.reason ?? ""}`;
}

function branches(entries, view) {
  return [...Map.groupBy(entries, ({ steps }) => steps[0])].map(([name, group]) => {
    const isFile = group[0].steps.length === 1;
    const deeper = group.map(({ steps, note }) => ({ steps: steps.slice(1), note }));
    return m(
      "details",
      { key: name, oncreate: unfold },
      m(
        "summary",
        target(isFile && here().file === group[0].note.path, "start"),
        isFile ? name : `${name}/`,
        badge(number(group.length)),
      ),
      m(".branch", isFile ? group.map(({ note }) => card(note, view)) : branches(deeper, view)),
    );
  });
}

function card(note, view) {
  const named = here().note === note.id;
  const open = named && here().show;
  async function flip() {
    const { id, version, standing } = note;
    const change = standing ? { standing: false } : { confirmed_by: "" };
    await post("notes/update", { scope: view.scope, id, version, ...change });
    announce(standing ? "The note is topical now." : "The note now leads every prompt.");
  }
  const toggle = (label, show) =>
    link(label, changed({ file: null, note: note.id, show: open === show ? null : show }), {
      "aria-expanded": String(open === show),
    });
  return m(
    "article.card.memory.note",
    { key: note.id, ...target(named), ...item(note.id) },
    m(
      ".meta",
      [
        badge(note.kind, "note"),
        note.standing ? badge("standing", "hot") : badge("topical"),
        badge(note.origin),
      ],
      note.count > 1 && badge(`said ${count(note.count, "time")}`),
      time(note.time),
      m(
        ".actions",
        note.sources.length > 0 && toggle(count(note.sources.length, "source"), "sources"),
        toggle("History", "history"),
        view.writable && [
          action(note.standing ? "Make topical" : "Make standing", flip, "quiet"),
          button("Edit", () => write(note, view.scope), "quiet"),
          button("Forget", () => remove(note, view.scope), "quiet"),
        ],
      ),
    ),
    m("p.text[dir=auto]", note.text),
    remarks(note, view).map((remark) => m("p.muted", remark)),
    open && m(".stack.inside", (open === "sources" ? sources : history)(note, view)),
  );
}

function remarks({ standing, grounds, until, later }, { notes, grounds: words }) {
  const why = grounds.map((ground) => words[ground]).join(", and ");
  return [
    standing && `It leads every prompt, because ${why}.`,
    until && `It is offered unasked until ${day(until)}.`,
    ...later.map((id) => ["Said later, and may have ended it: ", m("bdi", notes.get(id)?.text)]),
  ].filter(Boolean);
}

function sources(note, view) {
  const request = { scope: view.scope, ids: note.sources.slice(0, MAX_SOURCES) };
  return shown(ask("fetch", request, view.revision()), ({ memories }) =>
    memories.map((memory) => memoryCard(memory, view)),
  );
}

function history({ id }, view) {
  return shown(query("notes/history", { scope: view.scope, id }, view.revision()), (found) =>
    found.history.length
      ? found.history.map((past) => pastCard(past, view))
      : empty("It has never changed."),
  );
}

function pastCard(past, { scope, writable }) {
  async function bringBack() {
    await post("notes/restore", { scope, id: past.id });
    announce("The note is current again.");
  }
  return m(
    "article.card.memory.past",
    { key: past.id },
    m(
      ".meta",
      [badge(past.status), time(past.time)],
      writable &&
        past.status !== "merged" &&
        m(".actions", action("Bring back", bringBack, "quiet")),
    ),
    m("p.text[dir=auto]", past.text),
  );
}

async function reread(scope, id) {
  return (await get("notes", { scope })).notes.find((note) => note.id === id) ?? null;
}

function remove(note, scope) {
  let current = note;
  const view = () => ({
    title: ["Forget the note “", m("bdi", excerpt(current.text, 60)), "”?"],
    content: m("p", "Its history goes too. The episodes that it was drawn from stay."),
    verb: "Forget",
    tone: "danger",
  });
  openDialog(view, () =>
    post("notes/delete", { scope, id: note.id, version: current.version }).catch(async (error) => {
      if (error.status === 404) return; // An earlier try got through, or someone else's did.
      const latest = error.status === 409 && (await reread(scope, note.id));
      if (!latest) throw error;
      current = latest;
      throw new Error(`The note has changed, and now reads: ${latest.text}`);
    }),
  );
}

function write(note, scope) {
  function save({ text, path }, base) {
    // A path that was not touched stays dreaming's to choose.
    const body = { scope, text, path: path && path !== note?.path ? path : undefined };
    if (!base) return post("notes", body);
    return post("notes/update", { ...body, id: base.id, version: base.version });
  }
  const input = {
    name: "path",
    defaultValue: note?.path ?? "",
    placeholder: "Chosen from the text",
  };
  const more = () => field("Path", m("input", input));
  editDialog({ noun: "note", item: note, more, save, reread: () => reread(scope, note.id) });
}
