// Search, with each score taken apart.

import { activeFilters, filterFields, filtersHere, queryRow } from "./filters.js";
import { signed } from "./format.js";
import { memoryCard } from "./memory.js";
import { changed, here } from "./place.js";
import { ask } from "./store.js";
import { addressForm, empty, link, shown } from "./ui.js";

const PAGE = 20;
const MAX_HITS = 1000;
const RELEVANT = 0.3;

const SIGNALS = {
  keywords: "Shares words with the query",
  deep: "Close in meaning, by the deep model",
  quick: "Close in meaning, by the quick vectors",
  neighbours: "The turns around it match",
  session: "Its session as a whole matches",
  actor: "Said by, or about, someone the query names",
  role: "From the side of the chat that the query asks about",
  time: "From the time that the query names",
  period: "From that time, and as good a match as any from another",
  recency: "Lost to age",
  identifier: "Holds an exact identifier from the query",
  thread: "Shares a rare identifier with a better hit",
  feedback: "What callers have said of it",
  spread: "Gives way, since its session has better hits",
};

export function searchTab(view) {
  const asked = here().q?.trim() || activeFilters().length;
  return [
    addressForm({ role: "search" }, queryRow("Query", "Ask this scope", "Search"), filterFields()),
    asked ? results(view) : empty("Search covers hot and cold memories, and notes."),
  ];
}

function results(view) {
  const { q = "", weak } = here();
  const page = Math.max(1, Math.trunc(here().page) || 1);
  const limit = Math.min(page * PAGE + 1, MAX_HITS);
  const request = { scope: view.scope, query: q, limit, explain: true, ...filtersHere() };
  const turn = (label, to) => link(label, changed({ page: to }), { onclick: () => scrollTo(0, 0) });
  return shown(ask("search", request, view.revision()), ({ hits }) => {
    if (!hits.length) return empty("No hits.");
    const vague = q.trim() && hits.every((hit) => hit.relevance < RELEVANT);
    if (vague && !weak) {
      return empty("Nothing is relevant. ", link("Show the nearest anyway", changed({ weak: 1 })));
    }
    const own = hits.slice((page - 1) * PAGE, page * PAGE);
    const shares = own.flatMap((hit) => Object.values(hit.explain ?? {}));
    const widest = Math.max(0.01, ...shares.map(Math.abs));
    return [
      vague && m("p.muted", "Nothing is relevant. These are only the nearest."),
      own.map((hit) => memoryCard(hit, view, { extra: q.trim() && why(hit, widest) })),
      hits.length > PAGE &&
        m(
          "nav.pages[aria-label=Pages of hits]",
          page > 1 && turn("Previous", page - 1),
          m("span.muted", `Page ${page}`),
          hits.length > page * PAGE && turn("Next", page + 1),
        ),
    ];
  });
}

function why(hit, widest) {
  const shares = Object.entries(hit.explain ?? {}).filter(([, share]) => Math.abs(share) >= 0.005);
  const signal = ([name, share]) => {
    const style = { width: `${(100 * Math.abs(share)) / widest}%` };
    const bar = m("i", { class: share < 0 ? "against" : "", style });
    return m(
      "li",
      { title: SIGNALS[name] },
      m("span", name),
      m("b", signed(share)),
      m(".bar", bar),
    );
  };
  return [
    hit.via?.length > 0 && m("p.muted", "Linked through ", m("bdi", hit.via.join(" → "))),
    m(
      ".why",
      m(
        ".score",
        { title: "The score is the sum of these signals. Relevance compares between searches." },
        m("strong", hit.score.toFixed(2)),
        m("span.muted", `${Math.round(100 * hit.relevance)}% relevant`),
      ),
      m("ul[aria-label=Shares of the score]", shares.sort(([, a], [, b]) => b - a).map(signal)),
    ),
  ];
}
