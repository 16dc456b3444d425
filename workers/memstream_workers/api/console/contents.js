// `memory.md`, as the server writes it: headings and lists, with a link at the start of a file's line.
//
// The server escapes the brackets in stored text, so that text can never become a link.

import { within } from "./place.js";
import { link } from "./ui.js";

const FILE = /^\[([^\]]+)\]\(<\1>\)/;

const unescaped = (text) => text.replace(/\\([\\[\]<>])/g, "$1");

export function contents({ text }) {
  return m(".card.stack.contents", text.trim().split("\n\n").map(block));
}

function block(text) {
  const [, level, title] = /^(#+) (.*)/.exec(text) ?? [];
  if (level) return m(`h${level.length + 1}`, title);
  if (!text.startsWith("- ")) return m("p", text);
  return m("ul.examples", text.split("\n").map(entry));
}

function entry(line) {
  const text = line.slice("- ".length);
  const [whole = "", file] = FILE.exec(text) ?? [];
  return m(
    "li",
    file && link(file, within({ tab: "notes", file })),
    m("bdi", unescaped(text.slice(whole.length))),
  );
}
