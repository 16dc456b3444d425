// The block that an agent would get for a message, within a budget.

import { given } from "./api.js";
import { queryRow } from "./filters.js";
import { count, excerpt, number } from "./format.js";
import { here, href, hrefOf, within } from "./place.js";
import { ask } from "./store.js";
import { addressForm, addressInput, empty, field, item, link, shown } from "./ui.js";

const BUDGET = 2000;

export function contextTab(view) {
  const { q, session, user, budget = BUDGET } = here();
  const fields = { query: q, session, user, max_tokens: budget, explain: true };
  const request = given({ scope: view.scope, ...fields });
  return [
    addressForm(
      {},
      queryRow("Message", "What the user says next", "Build"),
      m(
        ".fields",
        field(
          "Budget in tokens",
          addressInput("budget", { inputmode: "numeric", placeholder: BUDGET }),
        ),
        field("Session under way", addressInput("session", { placeholder: "None" })),
        field("User's name", addressInput("user", { placeholder: "None" })),
      ),
    ),
    shown(ask("context", request, view.revision()), (context) => block(context, Number(budget))),
  ];
}

function block({ text, tokens, parts, omitted }, budget) {
  const spent = `${number(tokens)} of ${count(budget, "token")}`;
  return [
    omitted.length > 0 && leftOut(omitted),
    text
      ? [
          m("p.muted.spent", !here().q && "What an agent is told without a message: ", spent),
          m(".card.code.lines", lines(text, parts)),
        ]
      : empty("The agent would get nothing", !here().q && " without a message", "."),
  ];
}

const leftOut = (notes) =>
  m(
    ".card.stack.omitted",
    m("h2", `${count(notes.length, "standing constraint")} did not fit`),
    m(
      "ul.examples",
      notes.map((note) => m("li", m("p", link(m("bdi", excerpt(note.text, 200)), hrefOf(note))))),
    ),
    m("p.muted", "Raise the budget, or make some standing notes topical."),
  );

/** The whole text, with each part beside its source. What lies between the parts is framing. */
function lines(text, parts) {
  const found = [];
  let at = 0;
  for (const part of parts) {
    const start = text.indexOf(`\n${part.text}\n`, at - 1) + 1;
    if (start > at) found.push(m("div", m("pre", text.slice(at, start))));
    at = start + part.text.length + 1;
    found.push(m("div", item(part.mark ?? part.session), m("pre", `${part.text}\n`), source(part)));
  }
  return [...found, m("div", m("pre", text.slice(at)))];
}

function source(part) {
  const { id, scope, layer, session, replaced_by: note, section } = part;
  if (id) return link(layer === "note" ? "note" : "turn", hrefOf(part));
  if (note) return link("history", href({ scope, tab: "notes", note, show: "history" }));
  if (session) return link("session", href({ scope, tab: "sessions", session }));
  return section === "open_items" && link("open items", within({ tab: "items" }));
}
