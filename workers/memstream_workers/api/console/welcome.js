// The page of a store that holds nothing yet.

import { newId, refuseBlank, textField } from "./editing.js";
import { add } from "./memory.js";
import { go, here, href } from "./place.js";
import { act } from "./store.js";
import { action, announce, field, problem, valuesOf } from "./ui.js";

const EVENT = { scope: "alice", role: "user", text: "I am allergic to peanuts." };

function command(keyed) {
  const url = new URL("v1/events", location.href).href;
  const key = keyed ? ' -H "Authorization: Bearer $MEMSTREAM_API_KEY"' : "";
  return `curl '${url}'${key} -d '${JSON.stringify(EVENT)}'`;
}

export function welcome({ key_id: keyed, level }) {
  const copy = () => navigator.clipboard.writeText(command(keyed)).then(() => announce("Copied."));
  return m(
    "section.card.stack.welcome#content[tabindex=-1]",
    m("h1", "Nothing is stored yet"),
    m("p", "Send an event from a terminal", keyed && ", with your key in MEMSTREAM_API_KEY", ":"),
    m("pre.code.block.command", command(keyed)),
    isSecureContext && m(".actions", action("Copy command", copy)),
    level !== "read" && m(FirstMemory),
  );
}

function FirstMemory() {
  const id = newId();
  let [busy, failure] = [false, null];
  async function remember({ scope, text }) {
    refuseBlank(scope, "Say whose memory this is.");
    refuseBlank(text);
    await add(scope, text, id);
    if (!here().scope && !here().view) go(href({ scope, tab: "memories" }));
  }
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    [busy, failure] = [true, null];
    await act(() => remember(valuesOf(event.target))).catch((error) => (failure = error.message));
    busy = false;
    m.redraw();
  }
  const view = () =>
    m(
      "form.stack",
      { onsubmit },
      m("h2", "Or add a first memory here"),
      field("Whose memory", m("input[name=scope]", { defaultValue: EVENT.scope })),
      textField("", 3),
      failure && problem(failure),
      m(".actions", m("button.primary", { "aria-disabled": String(busy) }, "Remember")),
    );
  return { view };
}
