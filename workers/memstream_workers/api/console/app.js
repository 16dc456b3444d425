// The page as a whole: who is signed in, which view is shown, and keeping it live.

import { hasKey, useKey, useLinkedKey } from "./api.js";
import { charts } from "./charts.js";
import { dialogView, openDialog } from "./dialog.js";
import { count } from "./format.js";
import { lettersPage } from "./letters.js";
import { here, within } from "./place.js";
import { focusContent, keepPlace, notePlace } from "./position.js";
import { scopesPage } from "./scopes.js";
import { now, query, sweep, tick } from "./store.js";
import { button, empty, field, link, noticeView, problem } from "./ui.js";

const POLL_MS = 2000;

/** Once the server has refused the page: why. */
let locked = null;

function view() {
  notePlace();
  const { data: status, error } = locked ? {} : query("status", {}, now());
  // A revoked key must not leave its memories on the screen, nor in a dialog.
  if (error?.status === 401) {
    locked = hasKey() ? error.message : "This server needs an API key.";
    askForKey();
  }
  const letters = here().view === "letters";
  const problems = locked ? [] : error ? [error.message] : (status?.problems ?? []);
  return [
    header(status, letters, health(status, error)),
    m(
      "main",
      m("#problems", problems.map(problem), !letters && waitingLetters(status)),
      locked && [m("h1", "Locked"), empty(locked)],
      status && [charts(status, !error), m("#page", (letters ? lettersPage : scopesPage)(status))],
      noticeView(),
    ),
    dialogView(),
  ];
}

function health(status, error) {
  if (locked) return ["Locked", "bad"];
  if (error) return ["Offline", "bad"];
  if (!status) return ["Connecting", ""];
  return status.problems.length ? ["Needs attention", "bad"] : ["Live", "good"];
}

function header(status, letters, [text, state]) {
  return m(
    "header.top",
    button("Skip to content", focusContent, "skip"),
    link([m("img[src=console/icon.svg][alt='']"), m("span", "memstream")], "#", { class: "brand" }),
    m(
      "nav[aria-label=Pages]",
      link("Memory", within({}), { "aria-current": !letters && "page" }),
      status?.dead_letters != null &&
        link("Dead letters", within({ view: "letters" }), { "aria-current": letters && "page" }),
    ),
    m("#health.health[role=status]", { "data-state": state }, text),
    button(status?.key_id ? `${status.tenant} · ${status.level}` : "API key", askForKey, "", {
      id: "key",
    }),
  );
}

const waitingLetters = (status) =>
  status?.dead_letters > 0 &&
  m(
    "p.problem#waiting",
    link(`${count(status.dead_letters, "dead letter")} waiting`, within({ view: "letters" })),
    ": records that could not become memories.",
  );

function askForKey() {
  const advice = hasKey()
    ? "Enter another key, or none to sign out."
    : "Get one from memstream console or memstream keys create. It is kept until this tab closes.";
  const input = "input.code[name=key][type=password][autocomplete=off][placeholder=msk_…]";
  openDialog(
    () => ({
      title: "API key",
      content: [
        hasKey() && locked && problem(locked),
        m("p.muted", advice),
        field("Key", m(input)),
      ],
      verb: "Use key",
    }),
    // Starting afresh leaves nothing of the last key's tenant behind.
    ({ key }) => useKey(key.trim()).then(() => location.reload()),
  );
}

/** By a double click's second click, another button may have come to be under the pointer. */
function ignoreRepeat(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

function afterRedraw() {
  sweep();
  keepPlace();
}

addEventListener("click", ignoreRepeat, { capture: true });
addEventListener("hashchange", () => useLinkedKey() || m.redraw());
addEventListener("visibilitychange", tick);
setInterval(() => document.hidden || tick(), POLL_MS);
if (!useLinkedKey()) {
  m.mount(document.getElementById("app"), { view, oncreate: afterRedraw, onupdate: afterRedraw });
}
