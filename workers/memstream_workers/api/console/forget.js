// Forgetting, after a dry run that shows what would go.

import { change } from "./api.js";
import { openDialog } from "./dialog.js";
import { count, excerpt, number } from "./format.js";
import { ask } from "./store.js";
import { announce, badge, shown } from "./ui.js";

const EXAMPLES = 5;

const counts = ({ episodes, notes }) => `${count(episodes, "episode")} and ${count(notes, "note")}`;

/** `what` names the selection to the person who confirms. */
export function forget(what, selection, { scope, revision }, done) {
  function view() {
    const plan = ask("forget", { scope, ...selection, dry_run: true }, revision());
    return {
      title: ["Forget ", what, "?"],
      content: [
        shown(plan, (found) => planned(found, scope)),
        plan.error && m("p.muted", "You can forget once it is known what would go."),
      ],
      verb: "Forget",
      tone: "danger",
      blocked: !plan.data || plan.error,
    };
  }
  const address = location.hash;
  openDialog(view, async () => {
    const result = await change("forget", { scope, ...selection });
    announce(result.episodes == null ? "Forgotten." : `Forgot ${counts(result)}.`);
    if (location.hash === address) done?.();
  });
}

function planned(found, scope) {
  const others = found.episodes + found.notes - EXAMPLES;
  const example = ({ layer, text }) =>
    m("li", layer === "note" && [badge("note", "note"), " "], m("bdi", excerpt(text, 140)));
  return [
    m("p", m("strong", counts(found)), " will go from ", m("bdi", scope), ". There is no undo."),
    m(
      "ul.examples",
      found.memories.slice(0, EXAMPLES).map(example),
      others > 0 && m("li.muted", `and ${number(others)} more`),
    ),
  ];
}
