// The list of scopes, beside the chosen one.

import { count, number } from "./format.js";
import { here, href, redirect } from "./place.js";
import { kept } from "./position.js";
import { scopeView } from "./scope.js";
import { now, pages, query } from "./store.js";
import { button, empty, shown } from "./ui.js";
import { welcome } from "./welcome.js";

const list = kept("scopes", { contains: "", pages: 1, open: false, scrolled: 0 });

export function scopesPage(status) {
  const { scope } = here();
  if (scope) {
    return m(".split", sidebar(status), [scopeView(scope, status.level !== "read")]);
  }
  return shown(query("scopes", { limit: 1 }, now()), ({ scopes: [latest] }) =>
    latest ? redirect(href({ scope: latest.scope, ...here() })) : welcome(status),
  );
}

function sidebar(status) {
  const { contains, open } = list;
  // By name, so that rows hold still while the newest scope keeps changing.
  const page = (cursor) => query("scopes", { contains, order: "name", page: cursor }, now());
  const found = pages(list.pages, page);
  const scopes = found.flatMap(({ data }) => data?.scopes ?? []);
  const rest = ({ next, total }) =>
    next
      ? button(`Show more of ${number(total)}`, () => (list.pages += 1), "quiet")
      : !total && empty("No scopes.");
  const oninput = (event) => Object.assign(list, { contains: event.target.value, pages: 1 });
  function onscroll(event) {
    list.scrolled = event.target.scrollTop;
    event.redraw = false;
  }
  function onupdate({ dom }) {
    if (dom.dataset.placed || !found.at(-1).data) return;
    dom.dataset.placed = "true";
    dom.scrollTop = list.scrolled;
  }
  return m(
    "aside.card.scopes",
    button(`Scopes (${number(status.scopes)})`, () => (list.open = !open), "fold", {
      "aria-expanded": String(open),
    }),
    m(
      ".folded",
      m("input[type=search][aria-label=Find a scope][placeholder=Find a scope]", {
        value: contains,
        oninput,
      }),
      m(
        "nav.scope-list[aria-label=Scopes]",
        { onscroll, onupdate },
        scopes.map(row),
        shown(found.at(-1), rest),
      ),
    ),
  );
}

function row({ scope, hot, cold, notes }) {
  return m(
    "a",
    {
      key: scope,
      "data-item": `scope ${scope}`,
      href: href({ scope, tab: here().tab }),
      "aria-current": scope === here().scope && "true",
      onclick: () => Object.assign(list, { open: false }),
    },
    m("bdi", scope),
    m("span.muted", `${number(hot)} hot · ${number(cold)} cold · ${count(notes, "note")}`),
  );
}
