// Numbers and times as people read them.

export const number = (value) => value.toLocaleString(undefined, { maximumFractionDigits: 1 });
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}`;

export function duration(seconds) {
  if (seconds < 0.01) return `${number(seconds * 1000)} ms`;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 120 ? `${number(seconds)} s` : `${number(seconds / 60)} min`;
}

export function moment(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export const day = (time, timeZone) =>
  new Date(time).toLocaleDateString(undefined, { dateStyle: "medium", timeZone });

/** Cut between characters, never inside a surrogate pair. */
export const excerpt = (text, length) =>
  text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…` : text;
