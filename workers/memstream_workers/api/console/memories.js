// Everything that a scope holds, newest first, with a way to forget what the filters match.

import { given } from "./api.js";
import { editDialog } from "./editing.js";
import { activeFilters, filterFields, filtersHere, queryRow } from "./filters.js";
import { forget } from "./forget.js";
import { add } from "./memory.js";
import { here } from "./place.js";
import { stretch } from "./turns.js";
import { addressForm, button } from "./ui.js";

export function memoriesTab(view) {
  const containing = here().q?.trim();
  const filters = given({ ...filtersHere(), containing });
  const narrowed = containing || activeFilters().length > 0;
  const what = containing
    ? ["the memories that hold “", m("bdi", containing), "”"]
    : "the memories that match these filters";
  const save = ({ text }, _, id) => add(view.scope, text, id);
  return [
    addressForm(
      {},
      queryRow("Containing", "Exact words, such as an address", "Find"),
      filterFields(),
    ),
    view.writable &&
      m(
        ".actions",
        narrowed && button("Forget all that match", () => forget(what, filters, view)),
        button("Add memory", () => editDialog({ noun: "memory", item: null, save })),
      ),
    stretch(view, filters, { whenEmpty: narrowed ? "No memory matches." : "No memories." }),
  ];
}
