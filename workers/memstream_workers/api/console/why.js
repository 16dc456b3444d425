// Why a hit ranks where it does. The server words each reason and describes each signal.

import { signed } from "./format.js";
import { badge } from "./ui.js";

/** The relevance that the best of a scope's unrelated memories may reach by chance. */
export const RELEVANT = 0.3;
const STRONG = 0.7;
const GRADES = [
  ["weak match", "plain"],
  ["fair match", "note"],
  ["strong match", "note"],
];
const MAIN_REASONS = 3;
/** A main reason has at least this part of the greatest one's share. */
const MAIN_SHARE = 0.2;

const gradeOf = ({ relevance }) => (relevance >= RELEVANT) + (relevance >= STRONG);

/** Of the first of these hits, which has this `rank`. */
export function why([hit, ...below], rank, signals) {
  const reasons = hit.reasons ?? [];
  const least = Math.max(0, MAIN_SHARE * reasons[0]?.share);
  const main = reasons.filter(({ share }) => share > least).slice(0, MAIN_REASONS);
  const sentences = main.map(({ text }) => text).join(" ");
  return m(
    ".why",
    m(
      "p.main",
      m("strong", `${rank}. `),
      badge(...GRADES[gradeOf(hit)]),
      " ",
      sentences || "Nothing speaks for it.",
    ),
    hit.via?.length > 0 && m("p.muted", "Linked through ", m("bdi", hit.via.join(" → "))),
    aheadOf(hit, below, rank),
    m("details", m("summary", "All reasons"), table(hit, reasons, signals), scales(hit)),
  );
}

/** The order is by score, so a better match may come later. This says what made the difference. */
function aheadOf(hit, below, rank) {
  const at = below.findIndex((other) => gradeOf(other) > gradeOf(hit));
  if (at < 0) return null;
  const leads = new Map(hit.reasons.map(({ about, share }) => [about, share]));
  for (const { about, share } of below[at].reasons)
    leads.set(about, (leads.get(about) ?? 0) - share);
  const [about] = [...leads].reduce((best, each) => (each[1] > best[1] ? each : best));
  const other = `Hit ${rank + at + 1} is a better match`;
  return m("p.muted.ahead", `${other}, but this one scores more, mostly for ${about}.`);
}

function table(hit, reasons, signals) {
  const signal = (name) =>
    m(".muted", m("code", name), ` ${signed(hit.explain[name])}: ${signals[name]}`);
  const row = ({ text, share, signals: names }) =>
    m(
      "tr",
      m("th[scope=row]", text, names.map(signal)),
      m("td", { class: share < 0 ? "against" : "" }, signed(share)),
    );
  return m(
    "table[aria-label=Points of the score]",
    m("tbody", reasons.filter(({ share }) => Math.abs(share) >= 0.05).map(row)),
    m("tfoot", m("tr", m("th[scope=row]", "Score"), m("td", signed(hit.score)))),
  );
}

const scales = ({ relevance }) =>
  m(
    "p.muted",
    "Points compare it with the scope's other memories, and order the hits of this search. ",
    `Its relevance is ${relevance.toFixed(2)} of 1. That says only how surely it bears on the query: `,
    `an unrelated memory may reach ${RELEVANT} by chance.`,
  );
