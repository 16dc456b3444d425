// A scope's sessions, and one of them turn by turn.

import { forget } from "./forget.js";
import { count, moment } from "./format.js";
import { go, here, within } from "./place.js";
import { pages, query } from "./store.js";
import { stretch } from "./turns.js";
import { badge, button, item, link, listed, pageCount } from "./ui.js";

const PARTS = {
  asked: "Asked",
  concluded: "Concluded",
  open: "Still open",
  promised: "Promised",
  changed: "Changed",
  steps: "Steps",
};

const went = (outcome) => (outcome > 0.5 ? "succeeded" : "failed");

export function sessionsTab(view) {
  const { session } = here();
  if (session) return sessionView(session, view);
  const page = (cursor) => query("sessions", { scope: view.scope, page: cursor }, view.revision());
  const none = ["No sessions. ", link("See all memories", within({ tab: "memories" }))];
  return listed(pages(pageCount(), page), "sessions", row, none);
}

function row({ session, title, last, count: episodes, outcome }) {
  const place = { tab: "sessions", session };
  return m(
    ".card.session",
    { key: session, ...item(session) },
    m(
      "a.open",
      { href: within(place) },
      m("bdi.title", title ?? session),
      m(
        "span.muted",
        title && [m("bdi", session), " · "],
        `${count(episodes, "episode")} · ${moment(last)}`,
        outcome !== null && ` · ${went(outcome)}`,
      ),
    ),
    link("Last turn", within({ ...place, end: 1 })),
  );
}

function sessionView(session, view) {
  const [all, place] = [within({ tab: "sessions" }), { tab: "sessions", session }];
  const what = ["the session ", m("bdi", session)];
  const filters = { session, layers: ["episode"] };
  return [
    m(
      ".toolbar",
      link("← Sessions", all),
      m("h2", m("bdi", session)),
      m(
        ".actions",
        link("First turn", within(place)),
        link("Last turn", within({ ...place, end: 1 })),
        view.writable &&
          button("Forget session", () => forget(what, { session }, view, () => go(all)), "quiet"),
      ),
    ),
    recordView(session, view),
    stretch(view, filters, { inSession: true, whenEmpty: "This scope has no such session." }),
  ];
}

function recordView(session, { scope, revision }) {
  const { record, outcome } = query("session", { scope, session, limit: 1 }, revision()).data ?? {};
  if (!record) return null;
  return m(
    "details.card#record",
    { oncreate: ({ dom }) => (dom.open = !here().turn && !here().end) },
    m("summary", "Record", outcome !== null && badge(went(outcome))),
    m(".inside", quotes(record, session)),
  );
}

/** A record's parts, with each quote leading to its turn. */
export function quotes(record, session) {
  const quote = ({ text, source, failed }) =>
    m(
      "dd[dir=auto]",
      link(text, within({ tab: "sessions", session, turn: source })),
      failed && badge("failed", "bad"),
    );
  const parts = Object.entries(PARTS)
    .filter(([name]) => record[name].length)
    .map(([name, label]) => [m("dt", label), record[name].map(quote)]);
  return parts.length ? m("dl.quotes", parts) : m("p[dir=auto]", record.summary);
}
