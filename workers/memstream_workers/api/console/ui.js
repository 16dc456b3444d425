// The small parts that all views use. A string only ever becomes text, never markup.

import { changed, go, here, href } from "./place.js";
import { act } from "./store.js";

const NOTICE_MS = 10_000;

export const empty = (...content) => m("p.empty", content);
export const problem = (text) => m("p.problem", { role: "alert" }, text);
export const badge = (text, tone = "plain") => m("span.badge", { class: tone }, text);
export const link = (label, address, attrs = {}) => m("a", { href: address, ...attrs }, label);

/** Attributes of a row of a list, by which the scroll position and the focus are kept. */
export const item = (id) => ({ "data-item": id, tabindex: -1 });

/** What a read gave, under its error or its warnings. */
export function shown({ data, error }, draw) {
  return [
    error && problem(error.message),
    data?.warnings?.map((why) => problem(`${data.partial ? "Partial result" : "Warning"}: ${why}`)),
    data ? draw(data) : !error && m("p.empty.loading", "Loading…"),
  ];
}

/** How many pages of a list the address asks for. */
export const pageCount = () => Number(here().pages) || 1;

/** The items of `pages`, each drawn with a key, and a link to one page more. */
export function listed(pages, field, draw, whenEmpty) {
  const items = pages.flatMap(({ data }) => data?.[field] ?? []);
  const rest = ({ next }) =>
    next
      ? link("Show more", changed({ pages: pages.length + 1 }), { class: "more" })
      : !items.length && empty(whenEmpty);
  return [items.map(draw), shown(pages.at(-1), rest)];
}

let notice = null;

/** Say how an action went. */
export function announce(text, tone = "done") {
  const own = { text, tone };
  notice = own;
  setTimeout(() => {
    if (notice === own) notice = null;
    m.redraw();
  }, NOTICE_MS);
}

export const noticeView = () =>
  m(".toast", { role: "status" }, notice && m("p", { class: notice.tone }, notice.text));

const Button = () => {
  let busy = false;
  async function run(action) {
    if (busy) return;
    busy = true;
    await act(action).catch((error) => announce(error.message, "problem"));
    busy = false;
    m.redraw();
  }
  return {
    // A button that is really disabled would lose the keyboard's focus.
    view: ({ attrs: { action, ...attrs }, children }) =>
      m(
        "button[type=button]",
        { ...attrs, "aria-disabled": String(busy), onclick: () => run(action) },
        children,
      ),
  };
};

/** A button that writes. It is off while it does, and reports a failure. */
export const action = (label, run, tone) => m(Button, { action: run, class: tone }, label);

export const button = (label, onclick, tone, attrs = {}) =>
  m("button[type=button]", { onclick, class: tone, ...attrs }, label);

export const field = (label, control) => m("label", m("span", label), control);

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

/** A form whose values live in the address. Its controls take them as their defaults. */
export function addressForm(attrs, ...children) {
  const { scope, tab } = here();
  function onsubmit(event) {
    event.preventDefault();
    go(href({ scope, tab, ...valuesOf(event.target) }));
  }
  function follow({ dom }) {
    if (dom.dataset.address !== location.hash) dom.reset();
    dom.dataset.address = location.hash;
  }
  return m("form.stack", { ...attrs, onsubmit, oncreate: follow, onupdate: follow }, children);
}

export const addressInput = (name, attrs = {}) =>
  m("input", { name, defaultValue: here()[name] ?? "", ...attrs });

/** Attributes that bring an element into view, and focus it, when the address comes to name it. */
export function target(named, block) {
  function arrive({ dom }) {
    if (named && !dom.dataset.arrived) {
      for (const fold of document.querySelectorAll("details")) fold.open ||= fold.contains(dom);
      const { top, height } = dom.getBoundingClientRect();
      const isInSight = top >= 0 && top + Math.min(height, 100) < innerHeight;
      if (block || !isInSight) {
        dom.scrollIntoView({ block: block ?? (height < innerHeight ? "center" : "start") });
      }
      dom.focus({ preventScroll: true });
    }
    dom.dataset.arrived = named ? "true" : "";
  }
  return { "aria-current": named && "location", oncreate: arrive, onupdate: arrive };
}
