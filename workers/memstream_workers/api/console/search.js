// Search, with filters and pages.

import { activeFilters, filterFields, filtersHere, queryRow } from "./filters.js";
import { memoryCard } from "./memory.js";
import { changed, here } from "./place.js";
import { ask } from "./store.js";
import { addressForm, empty, link, shown } from "./ui.js";
import { RELEVANT, why } from "./why.js";

const PAGE = 20;
const MAX_HITS = 1000;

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
  const turn = (label, to) => link(label, changed({ page: to }));
  return shown(ask("search", request, view.revision()), ({ hits, signals }) => {
    if (!hits.length) return empty("No hits.");
    const vague = q.trim() && hits.every((hit) => hit.relevance < RELEVANT);
    if (vague && !weak) {
      return empty("Nothing is relevant. ", link("Show the nearest anyway", changed({ weak: 1 })));
    }
    const before = (page - 1) * PAGE;
    const own = hits.slice(before, before + PAGE);
    const card = (hit, n) =>
      memoryCard(hit, view, { extra: q.trim() && why(own.slice(n), before + n + 1, signals) });
    return [
      vague && m("p.muted", "Nothing is relevant. These are only the nearest."),
      own.map(card),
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
