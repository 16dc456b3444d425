// What spoken requests to forget have hidden, and the choice to bring it back or erase it.

import { change } from "./api.js";
import { openDialog } from "./dialog.js";
import { count, excerpt, number } from "./format.js";
import { time } from "./memory.js";
import { pages, query } from "./store.js";
import { action, announce, badge, button, item, listed, pageCount } from "./ui.js";

const counts = ({ episodes, notes }) => `${count(episodes, "episode")} and ${count(notes, "note")}`;

export function hiddenTab(view) {
  const page = (cursor) => query("hidden", { scope: view.scope, page: cursor }, view.revision());
  return [
    m(
      "p.muted",
      "When someone asks to forget something, it is hidden from every search, context and tool. ",
      "It is still stored until you erase it.",
    ),
    listed(pages(pageCount(), page), "requests", (each) => card(each, view), "Nothing is hidden."),
  ];
}

function card(request, { scope, writable }) {
  const { id, text, memories } = request;
  const others = request.episodes + request.notes - memories.length;
  async function bringBack() {
    announce(`Brought back ${counts(await change("hidden/bring-back", { scope, id }))}.`);
  }
  return m(
    "article.card.stack.request",
    { key: id, ...item(id) },
    m(
      ".heading",
      m("h2", text == null ? "A request that is no longer stored" : m("bdi", excerpt(text, 140))),
      writable &&
        m(
          ".actions",
          action("Bring back", bringBack, "quiet"),
          button("Erase", () => erase(request, scope), "quiet"),
        ),
    ),
    m("p.muted", time(request.time), ` · hides ${counts(request)}`),
    m(
      "ul.examples",
      others > 0 && m("li.muted", `${number(others)} earlier`),
      memories.map(({ layer, actor, role, kind, text: said }) =>
        m(
          "li",
          layer === "note" ? badge("note", "note") : badge(actor ?? role ?? kind),
          " ",
          m("bdi", excerpt(said, 900)),
        ),
      ),
    ),
  );
}

function erase(request, scope) {
  const view = () => ({
    title: "Erase what this request hid?",
    content: m("p", m("strong", counts(request)), " will be forgotten. There is no undo."),
    verb: "Erase",
    tone: "danger",
  });
  openDialog(view, async () => {
    announce(`Erased ${counts(await change("hidden/erase", { scope, id: request.id }))}.`);
  });
}
