// Where the reader is on the page: kept through Back, a reload, and changes to a list.
//
// The browser cannot do it, because a list arrives after its page, and may have changed since.
// So a position is noted by the rows near it, which are the elements with `data-item`.

import { here } from "./place.js";
import { isLoading } from "./store.js";

const MAX_VISITS = 100;
/** The parts of an address that open more of what is shown, or name something in it. */
const IN_PLACE = ["pages", "hops", "note", "show", "file", "turn"];

/** An object whose changes outlast a reload of this tab. */
export function kept(name, initial) {
  const key = `memstream.${name}`;
  const value = { ...initial, ...JSON.parse(sessionStorage.getItem(key)) };
  addEventListener("pagehide", () => sessionStorage.setItem(key, JSON.stringify(value)));
  return value;
}

// This listener must come before the one that stores the positions.
addEventListener("pagehide", notePlace);
/** By the id of each entry of the tab's history. */
const positions = kept("positions", {});

let visit = null;
/** The position to go back to, until the page has loaded. */
let returning = null;
/** The last thing outside a dialog that had the focus, and the rows up to it. */
let focus = null;

const rowsIn = (list) => [...(list?.querySelectorAll("[data-item]") ?? [])];
const rows = () => rowsIn(document.getElementById("content"));
const idOf = (row) => row?.dataset.item;
const topOf = (row) => row.getBoundingClientRect().top;

export const focusContent = () => focusOn(document.getElementById("content"));
const focusOn = (element) => element?.focus({ preventScroll: true });

/** Before a redraw, while the page still shows what it did. */
export function notePlace() {
  if (focus?.element.isConnected) noteFocus(focus.element);
  if (visit && !returning) {
    const first = rows().find((row) => topOf(row) >= 0);
    const row = scrollY > 0 && first ? { id: idOf(first), top: topOf(first) } : null;
    positions[visit.id] = { y: scrollY, row, focused: focus?.own };
  }
  if (!history.state?.id) history.replaceState({ id: `v${Math.random()}` }, "");
  if (visit?.id !== history.state.id) arrive(history.state.id);
}

function arrive(id) {
  const parts = Object.entries(here()).filter(([name]) => !IN_PLACE.includes(name));
  const view = JSON.stringify([parts.sort(), Boolean(here().turn)]);
  returning = positions[id];
  if (view !== visit?.view) {
    if (focus) focus = { element: focus.element, trail: null };
    if (!returning) scrollTo(0, 0);
  }
  visit = { id, view };
  for (const old of Object.keys(positions).slice(0, -MAX_VISITS)) delete positions[old];
}

/** After a redraw. */
export function keepPlace() {
  if (returning) goBack(returning);
  if (isLoading()) return;
  returning = null;
  // Otherwise the keyboard would start again from the top of the page.
  if (focus?.element.isConnected === false && document.activeElement === document.body) {
    focusOn(successor(focus) ?? document.getElementById("content"));
  }
}

function goBack({ y, row, focused }) {
  const byId = new Map(rows().map((each) => [idOf(each), each]));
  const anchor = byId.get(row?.id);
  scrollTo(0, anchor ? scrollY + topOf(anchor) - row.top : y);
  focusOn(byId.get(focused));
}

function noteFocus(element) {
  const list = element.closest("#content, .scope-list");
  const precedes = (row) => row.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING;
  const trail = list && new Set(rowsIn(list).filter(precedes).map(idOf));
  focus = { element, list, trail, own: idOf(element.closest("#content [data-item]")) };
}

/** The row that now stands where the focus was: the next one, or else the last. */
function successor({ list, trail, own }) {
  if (!trail) return null;
  const now = rowsIn(list);
  const before = now.findLastIndex((row) => trail.has(idOf(row)));
  return now.find((row) => idOf(row) === own) ?? now[before + 1] ?? now[before];
}

/** A link to the address that is shown leads there again: to what it names, or to the top. */
function arriveAgain({ target, detail }) {
  if (detail > 1 || target.closest("a")?.href !== location.href) return;
  scrollTo(0, 0);
  for (const named of document.querySelectorAll("[aria-current]")) delete named.dataset.arrived;
  m.redraw();
}

history.scrollRestoration = "manual";
addEventListener("click", arriveAgain);
addEventListener("focusin", ({ target }) => target.closest("dialog") || noteFocus(target));
for (const type of ["wheel", "touchmove", "pointerdown", "keydown"]) {
  addEventListener(type, () => (returning = null), { passive: true });
}
