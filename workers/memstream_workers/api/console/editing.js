// The form that edits an episode or a note, and gets out of a conflict.

import { openDialog } from "./dialog.js";
import { field, problem } from "./ui.js";

export const textField = (defaultValue = "", rows = 6) =>
  field("Text", m("textarea[name=text][aria-required=true][dir=auto]", { defaultValue, rows }));

export function refuseBlank(text, advice = "Type what should be remembered.") {
  if (!/[^\s\p{Cf}]/u.test(text)) throw new Error(advice);
}

/** For a new memory. With it, sending the form again cannot store a second one. */
export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("");

/**
 * `save(values, item, id)` writes over `item`, or adds a new one with `id` if that is null.
 * `reread()` gives the item as it is now, or null if it is gone.
 */
export function editDialog({ noun, item, more, save, reread }) {
  const id = newId();
  let base = item;
  function view() {
    const gone = item && !base;
    return {
      title: `${item ? "Edit" : "Add"} ${noun}`,
      content: [
        textField(item?.text),
        more?.(),
        gone && problem(`This ${noun} was removed or replaced while you were editing it.`),
        base &&
          base !== item && [
            problem(`This ${noun} was changed while you were editing it. It now reads:`),
            m("p.text.theirs[dir=auto]", base.text),
          ],
      ],
      verb: gone ? `Save as a new ${noun}` : base === item ? "Save" : "Replace it with mine",
    };
  }
  openDialog(view, (values) => {
    refuseBlank(values.text, base ? `Type a text. To remove the ${noun}, use Forget.` : undefined);
    return save(values, base, id).catch(async (error) => {
      if (!base || ![404, 409].includes(error.status)) throw error;
      base = await reread();
      // If it reads as wanted, an earlier try got through and only its reply was lost.
      return Object.entries(values).every(([name, value]) => base?.[name] === value.trim());
    });
  });
}
