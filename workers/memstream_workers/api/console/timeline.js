// Everything about one name or identifier, in order.

import { queryRow } from "./filters.js";
import { count, number } from "./format.js";
import { memoryCard } from "./memory.js";
import { changed, here } from "./place.js";
import { ask } from "./store.js";
import { addressForm, empty, field, link, pageCount, shown } from "./ui.js";

const PAGE = 100;
const MAX_STEPS = 1000;
const [HOPS, MAX_HOPS] = [2, 3];
const NOT_FOLLOWED = {
  hops: "too many links away",
  shared: "shared with others of the kind",
  common: "held by too many memories",
  listed: "one of a list",
  aside: "perhaps another subject",
};

function notFollowed(each) {
  const own = link(m("bdi", each.link), changed({ q: each.link, pages: null }));
  const others = each.memories === 1 ? "1 more memory" : `${number(each.memories)} more memories`;
  return m("p.muted", "Not followed: ", own, `, ${NOT_FOLLOWED[each.reason]}. It has ${others}.`);
}

export function timelineTab(view) {
  const query = here().q?.trim();
  const limit = Math.min(PAGE * pageCount(), MAX_STEPS);
  const hops = Number(here().hops ?? HOPS);
  const step = (memory) => {
    const path = memory.via.join(" → ");
    const extra = memory.via.length > 1 && m("p.muted", "Linked through ", m("bdi", path));
    return memoryCard(memory, view, { extra });
  };
  function draw({ memories, omitted, unfollowed, unexamined }) {
    if (!memories.length) return empty("Nothing here names that.");
    const more = limit < MAX_STEPS && link("Show more", changed({ pages: pageCount() + 1 }));
    const leadsOn = hops < MAX_HOPS && unfollowed.some(({ reason }) => reason === "hops");
    return [
      omitted > 0 && m("p.muted", `${count(omitted, "other")} left out. `, more),
      m(".stack.timeline", memories.map(step)),
      unfollowed.map(notFollowed),
      leadsOn && link("Follow one more link", changed({ hops: hops + 1 }), { class: "more" }),
      unexamined > 0 && m("p.muted", `${count(unexamined, "other")} not examined for links.`),
    ];
  }
  const choices = Array.from({ length: MAX_HOPS + 1 }, (_, value) =>
    m("option", { defaultSelected: value === hops }, value),
  );
  return [
    addressForm(
      {},
      queryRow("Name or identifier", "An order, a person, a file or an error", "Trace"),
      m(".fields", field("Links to follow", m("select[name=hops]", choices))),
    ),
    query
      ? shown(ask("timeline", { scope: view.scope, query, limit, hops }, view.revision()), draw)
      : empty("Follow one thing through every session, oldest first."),
  ];
}
