// One scope: its tabs, or what became of it if it holds nothing.

import { open } from "./api.js";
import { contextTab } from "./context.js";
import { forget } from "./forget.js";
import { hiddenTab } from "./hidden.js";
import { itemsTab } from "./items.js";
import { memoriesTab } from "./memories.js";
import { notesTab } from "./notes.js";
import { changed, here, redirect, within } from "./place.js";
import { precedentsTab } from "./precedents.js";
import { searchTab } from "./search.js";
import { sessionsTab } from "./sessions.js";
import { now, query } from "./store.js";
import { timelineTab } from "./timeline.js";
import { action, badge, button, link, shown } from "./ui.js";

const TABS = {
  sessions: ["Sessions", sessionsTab],
  memories: ["Memories", memoriesTab],
  search: ["Search", searchTab],
  notes: ["Notes", notesTab],
  items: ["Open items", itemsTab],
  precedents: ["Precedents", precedentsTab],
  context: ["Context", contextTab],
  timeline: ["Timeline", timelineTab],
  hidden: ["Hidden", hiddenTab],
};
const COPIES = { markdown: ["Markdown", "memories.md"], json: ["JSON", "memories.json"] };

export function scopeView(scope, writable) {
  const found = query("scopes", { name: scope }, now());
  const view = { scope, writable, revision: () => found.data?.scopes[0]?.revision };
  return m(
    "section.stack#content[tabindex=-1]",
    { key: scope },
    shown({ ...found, error: !found.data && found.error }, ({ scopes }) =>
      scopes.length ? known(view) : unknown(scope),
    ),
  );
}

function known(view) {
  const { scope } = view;
  const tab = Object.hasOwn(TABS, here().tab) ? here().tab : "sessions";
  if (!here().tab && !here().session) openWithoutSessions(view);
  const switches = query("switches", { scope }, view.revision()).data ?? {};
  const tabs = Object.entries(TABS).map(([name, [label]]) =>
    link(label, within({ tab: name }), { "aria-current": name === tab && "page" }),
  );
  const forgetAll = () => forget(["all of ", m("bdi", scope)], { all: true }, view);
  return [
    m(
      ".heading",
      m("h1", m("bdi", scope)),
      Object.keys(switches).map((name) => !switches[name] && badge(`${name} is off`, "bad")),
      m(
        ".actions",
        m("span.muted", "Copy as"),
        Object.entries(COPIES).map(([format, [label, file]]) =>
          action(label, () => download(scope, format, file), "quiet"),
        ),
        view.writable && button("Forget scope", forgetAll, "quiet"),
      ),
    ),
    m("nav.tabs[aria-label=Views of the scope]", tabs),
    [m(".stack", { key: tab }, TABS[tab][1](view))],
  ];
}

/** Memories that belong to no session would otherwise be behind an empty list. */
function openWithoutSessions({ scope, revision }) {
  const { data } = query("sessions", { scope }, revision());
  if (data?.sessions.length === 0) redirect(changed({ tab: "memories" }));
}

async function download(scope, format, file) {
  const href = URL.createObjectURL(await (await open("copy", { scope, format })).blob());
  Object.assign(document.createElement("a"), { href, download: file }).click();
  URL.revokeObjectURL(href);
}

function unknown(scope) {
  const places = (title, list) =>
    list.length > 0 && [
      m("h2", title),
      m(
        "ul.examples",
        list.map(({ where, until }) => m("li", `In ${where}, until ${until}.`)),
      ),
    ];
  const told = ({ known: written, complete, pending, may_remain: remaining }) =>
    written
      ? [
          m(
            "p",
            "This scope holds nothing. ",
            `Its erasure is ${complete ? "" : "not yet "}complete.`,
          ),
          places("Bytes that await erasure", pending),
          places("Bytes may remain", remaining),
        ]
      : m(
          "p",
          "This scope is unknown: nothing was ever written to it. Names are compared exactly.",
        );
  return m(
    ".card.stack.welcome",
    m("h1", m("bdi", scope)),
    shown(query("erasure", { scope }, now()), told),
  );
}
