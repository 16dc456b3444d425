// The one modal form. It stays open, with what was typed, until it succeeds or is given up.

import { act } from "./store.js";
import { announce, button, problem, valuesOf } from "./ui.js";

let current = null;

/**
 * `view()` gives `{title, content, verb, tone, blocked}` at each redraw, and `submit(values)`
 * gets the form's named fields. If it returns false, the form stays open.
 */
export function openDialog(view, submit) {
  current = { view, submit, id: Math.random() };
  m.redraw();
}

export const hasDialog = () => current !== null;

export const dialogView = () => (current ? [draw(current)] : []);

function draw(own) {
  const { title, content, verb, tone = "primary", blocked } = own.view();
  const close = () => own.dom.close();
  async function onsubmit(event) {
    event.preventDefault();
    if (own.busy || blocked) return;
    Object.assign(own, { busy: true, error: null });
    try {
      if ((await act(() => own.submit(valuesOf(event.target)))) !== false) close();
    } catch (error) {
      own.error = error.message;
      if (current !== own) announce(error.message, "problem");
    }
    own.busy = false;
    m.redraw();
  }
  return m(
    "dialog[aria-labelledby=dialog-title]",
    {
      key: own.id,
      oncreate: ({ dom }) => Object.assign(own, { dom }).dom.showModal(),
      onclose: () => (current = current === own ? null : current),
    },
    m(
      "form.stack",
      { onsubmit },
      m("h2#dialog-title", title),
      content,
      own.error && problem(own.error),
      m(
        ".actions",
        button("Cancel", close),
        m("button", { class: tone, "aria-disabled": String(Boolean(own.busy || blocked)) }, verb),
      ),
    ),
  );
}
