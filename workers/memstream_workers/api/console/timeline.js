// Everything about one name or identifier, in order.

import { queryRow } from "./filters.js";
import { count } from "./format.js";
import { memoryCard } from "./memory.js";
import { changed, here } from "./place.js";
import { ask } from "./store.js";
import { addressForm, empty, link, pageCount, shown } from "./ui.js";

const PAGE = 100;
const MAX_STEPS = 1000;
const NOT_FOLLOWED = {
  hops: "too many links away",
  shared: "shared with others of the kind",
  common: "held by too many memories",
  listed: "one of a list",
  aside: "perhaps another subject",
};

function notFollowed(each) {
  const own = link(m("bdi", each.link), changed({ q: each.link }));
  return m("p.muted", "Not followed: ", own, `, ${NOT_FOLLOWED[each.reason]}.`);
}

export function timelineTab(view) {
  const query = here().q?.trim();
  const limit = Math.min(PAGE * pageCount(), MAX_STEPS);
  const step = (memory) => {
    const path = memory.via.join(" → ");
    const extra = memory.via.length > 1 && m("p.muted", "Linked through ", m("bdi", path));
    return memoryCard(memory, view, { extra });
  };
  function draw({ memories, omitted, unfollowed, unexamined }) {
    if (!memories.length) return empty("Nothing here names that.");
    const more = limit < MAX_STEPS && link("Show more", changed({ pages: pageCount() + 1 }));
    return [
      omitted > 0 && m("p.muted", `${count(omitted, "other")} left out. `, more),
      m(".stack.timeline", memories.map(step)),
      unfollowed.map(notFollowed),
      unexamined > 0 && m("p.muted", `${count(unexamined, "other")} not examined for links.`),
    ];
  }
  return [
    addressForm(
      {},
      queryRow("Name or identifier", "An order, a person, a file or an error", "Trace"),
    ),
    query
      ? shown(ask("timeline", { scope: view.scope, query, limit }, view.revision()), draw)
      : empty("Follow one thing through every session, oldest first."),
  ];
}
