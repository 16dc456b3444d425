// The tasks, promises and plans that are open.

import { post } from "./api.js";
import { day } from "./format.js";
import { time } from "./memory.js";
import { within } from "./place.js";
import { query } from "./store.js";
import { action, announce, badge, empty, item, link, shown } from "./ui.js";

export function itemsTab(view) {
  return shown(query("open-items", { scope: view.scope }, view.revision()), ({ notes }) =>
    notes.length ? notes.map((note) => card(note, view)) : empty("Nothing is open."),
  );
}

function card({ id, version, kind, text, due, overdue, later, time: said }, { scope, writable }) {
  async function close() {
    await post("notes/update", { scope, id, version, done: true });
    announce("The item is closed.");
  }
  const date = due && day(due, "UTC");
  return m(
    "article.card.memory.note",
    { key: id, ...item(id) },
    m(
      ".meta",
      badge(kind === "plan" ? "plan" : "to-do", "note"),
      due && (overdue ? badge(`overdue since ${date}`, "bad") : badge(`due ${date}`)),
      later.length > 0 && badge("may be done: see the note"),
      time(said),
      m(
        ".actions",
        link("Open the note", within({ tab: "notes", note: id })),
        writable && action("Mark as done", close, "quiet"),
      ),
    ),
    m("p.text[dir=auto]", text),
  );
}
