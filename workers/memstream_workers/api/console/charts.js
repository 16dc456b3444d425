// The four live charts.

import { count, duration, number } from "./format.js";

const [WIDTH, HEIGHT] = [300, 80];
const MIN_POINTS = 30;
// A figure from any earlier step is history, and is left to the plot.
const LIVE_POINTS = 2;
// A client that fails waits before it tries again, so failures count for longer.
const FAILURE_POINTS = 5;

const oldest = ({ lag }) => Math.max(0, ...lag.map((each) => each.oldest_s));

const CHARTS = [
  {
    id: "throughput",
    title: "Throughput",
    value: (point) => point.added_per_s,
    show: (value) => `${number(value < 10 ? value : Math.round(value))}/s`,
    note: () => "new episodes",
  },
  {
    id: "latency",
    title: "Write latency",
    value: (point) => point.write_latency_s,
    show: duration,
    note: writesNote,
    mark: (point) => point.failed_writes + point.refused_writes > 0,
  },
  {
    id: "freshness",
    title: "Freshness",
    value: (point) => point.freshness_s,
    show: duration,
    now: (status, recent) => Math.max(oldest(status), recent ?? 0) || null,
    note: ({ lag }) => `${count(sum(lag.map((each) => each.events)), "event")} waiting`,
  },
  {
    id: "tiers",
    title: "Tiers",
    value: (point) => point.hot + point.cold,
    lower: (point) => point.cold,
    show: number,
    now: ({ stats }) => stats.hot + stats.cold,
    fault: (status) => !status.stats_current && "Milvus does not answer",
    note: ({ stats }) => [
      m("span.swatch.hot", `${number(stats.hot)} hot`),
      m("span.swatch.cold", `${number(stats.cold)} cold`),
    ],
  },
];

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Only events that are sent to this copy of the API are timed, so it speaks only of those. */
function writesNote({ history, lag }, reading) {
  const lately = (name) => sum(history.slice(-FAILURE_POINTS).map((point) => point[name]));
  const troubles = [
    [lately("failed_writes"), "failed"],
    [history.at(-1)?.unanswered_writes, "unanswered"],
    [lately("refused_writes"), "refused"],
  ].filter(([writes]) => writes > 0);
  if (troubles.length) {
    const told = troubles.map(([writes, how]) => `${count(writes, "write")} ${how}`);
    return m("span.trouble", told.join(", "));
  }
  if (reading != null) return "mean, until durable";
  // One source is the log. Any other is a topic that producers write to.
  return lag.length > 1 ? "Kafka producers are not timed" : "none sent here just now";
}

/** Unless `live`, the status is the last that was heard, and no figure is read from it. */
export const charts = (status, live) =>
  m(
    "section.charts[aria-label=The last five minutes]",
    CHARTS.map((chart) => figure(chart, status, live ? chart.fault?.(status) : "not live")),
  );

function figure(chart, status, fault) {
  const live = !fault;
  const { history } = status;
  const values = history.map(chart.value);
  const recent = values.slice(-LIVE_POINTS).findLast((value) => value != null);
  const reading = live ? (chart.now ? chart.now(status, recent) : recent) : null;
  const peak = Math.max(reading ?? 0, ...values);
  const steps = Math.max(history.length, MIN_POINTS) - 1;
  const x = (index) => WIDTH * (1 - (history.length - 1 - index) / steps);
  const y = (value) => HEIGHT - 1 - ((HEIGHT - 6) * value) / (peak || 1);
  const seconds = history.length > 1 ? steps * stepSeconds(history) : 0;
  const span = seconds ? `last ${duration(Math.round(seconds / 6) * 6)}` : "no history";
  return m(
    "figure.card.chart",
    { id: chart.id, class: live ? "" : "stale" },
    m("figcaption", chart.title),
    m(
      ".reading",
      m("strong", reading == null ? "–" : chart.show(reading)),
      m("span.muted", live ? chart.note(status, reading) : fault),
    ),
    m(
      "svg[preserveAspectRatio=none][aria-hidden=true]",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}` },
      m("path.grid", { d: `M0 5H${WIDTH}M0 42H${WIDTH}M0 79H${WIDTH}` }),
      series(values, x, y, chart.id),
      chart.lower && series(history.map(chart.lower), x, y, "cold"),
      chart.mark && marks(history.map(chart.mark), x),
    ),
    m(
      ".axis",
      m("span", live ? span : "before the outage"),
      m("span", peak > 0 && `peak ${chart.show(peak)}`),
    ),
  );
}

function stepSeconds(history) {
  return (new Date(history.at(-1).time) - new Date(history[0].time)) / 1000 / (history.length - 1);
}

/** A tick on the axis for each step that is marked. */
function marks(marked, x) {
  const ticks = marked.map((on, index) => (on ? `M${x(index)} ${HEIGHT - 1}v-12` : ""));
  return m("path.marks", { d: ticks.join("") });
}

/** A line over a shaded area. A step with no value is a gap, not a zero. */
function series(values, x, y, tone) {
  const runs = [];
  values.forEach((value, index) => {
    if (value == null) return;
    if (values[index - 1] == null) runs.push([]);
    runs.at(-1).push([x(index), y(value)]);
  });
  // The closing `h0` makes a lone point visible, as a dot.
  const line = runs.map((run) => `M${run.join("L")}h0`).join("");
  const area = runs.map((run) => `M${run.join("L")}V${HEIGHT}H${run[0][0]}Z`).join("");
  return m("g", { class: tone }, m("path.area", { d: area }), m("path.line", { d: line }));
}
