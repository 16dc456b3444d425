// Earlier sessions that began like a task, with their steps and how they went.

import { queryRow } from "./filters.js";
import { count } from "./format.js";
import { time } from "./memory.js";
import { here, within } from "./place.js";
import { quotes } from "./sessions.js";
import { ask } from "./store.js";
import { addressForm, badge, empty, item, link, shown } from "./ui.js";

const RESULTS = {
  succeeded: ["succeeded", "note"],
  failed: ["failed", "bad"],
  unknown: ["outcome unknown"],
};

export function precedentsTab({ scope, revision }) {
  const query = here().q?.trim();
  const draw = ({ precedents }) =>
    precedents.length ? precedents.map(card) : empty("No session with a record began like that.");
  return [
    addressForm({}, queryRow("Task", "A task, as a user would put it", "Find")),
    query
      ? shown(ask("precedents", { scope, query }, revision()), draw)
      : empty("See how earlier sessions went about a task."),
  ];
}

function card({ session, time: began, result, similarity, successes, failures, record }) {
  const others = `This way succeeded in ${count(successes, "session")}, and failed in ${failures}.`;
  return m(
    "article.card.memory.stack.precedent",
    { key: session, ...item(session) },
    m(
      ".meta",
      m("bdi.who", session),
      time(began),
      badge(...RESULTS[result]),
      badge(`similarity ${similarity.toFixed(2)}`),
      m(".actions", link("Open the session", within({ tab: "sessions", session }))),
    ),
    successes + failures > 1 && m("p.muted", others),
    quotes(record, session),
  );
}
