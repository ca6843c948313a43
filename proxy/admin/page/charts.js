// Line charts of rate, backlog and latency.
import { call, withQuery } from "./api.js";
import { html, svg } from "./dom.js";
import { age, bar, brief, duration, tabs } from "./parts.js";

/** @typedef {import("./api.js").Point} Point */
/** @typedef {{label: string, tone: string, value: (point: Point) => ?number}} Series */

/** The least round number, with a round half, that is no less. @param {number} value */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= Math.max(value, 2)) ?? 10);
}

/**
 * The runs of a series between its missing values, in a square of 100.
 * @param {Point[]} points
 * @param {Series} series
 * @param {number} top
 */
function draw(points, series, top) {
  const start = Date.parse(points[0].at);
  const span = Date.parse(points[points.length - 1].at) - start || 1;
  /** @type {[number, number][][]} */
  const runs = [[]];
  for (const point of points) {
    const value = series.value(point);
    if (value === null) runs.push([]);
    else runs[runs.length - 1].push([100 * (Date.parse(point.at) - start) / span, 100 - 100 * value / top]);
  }
  const drawn = runs.filter((run) => run.length > 0);
  return svg("g", { class: series.tone },
    svg("path", { class: "area", d: drawn.map((run) => `M${run[0][0]},100L${run.join("L")}V100Z`).join("") }),
    svg("path", { class: "line", d: drawn.map((run) => `M${run.join("L")}h0`).join("") }));
}

/**
 * @param {string} title
 * @param {Point[]} points
 * @param {Series[]} lines
 * @param {(value: number) => string} format
 */
function chart(title, points, lines, format) {
  const values = lines.map((series) => points.map(series.value).filter((value) => value !== null));
  const top = ceiling(Math.max(0, ...values.flat()));
  const legend = lines.map((series, index) => {
    const latest = values[index].at(-1);
    return html("span", {}, `${series.label} `,
      html(`span.toned.${series.tone}`, {}, latest === undefined ? "–" : format(latest)));
  });
  const labels = (/** @type {string[]} */ texts) =>
    html("div.axis", { "aria-hidden": "true" }, ...texts.map((text) => html("span", {}, text)));
  return html("section.card.chart", {},
    bar(html("h2", {}, title), html("div.legend", {}, ...legend)),
    html("div.plot", {}, labels([format(top), format(top / 2), "0"]),
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title },
        ...[0, 50, 100].map((y) => svg("line", { x1: 0, x2: 100, y1: y, y2: y })),
        ...points.length > 0 ? lines.map((series) => draw(points, series, top)) : [])),
    labels([points.length > 1 ? `${age(points[0].at)} ago` : "", "now"]));
}

/**
 * @param {string} view The one that shows them, with its query.
 * @param {import("./api.js").Query} query
 */
export async function charts(view, query) {
  /** @type {{points: Point[]}} */
  const { points } = await call(withQuery("trends", { endpoint: query.name, minutes: query.minutes }));
  return [
    bar(html("h2", {}, "Traffic"),
      tabs(view, query, "minutes", [["", "5 min"], ["15", "15 min"], ["60", "1 hour"]])),
    html("div.columns", {},
      chart("Messages a second", points, [
        { label: "in", tone: "busy", value: (point) => point.accepted_per_second },
        { label: "out", tone: "good", value: (point) => point.delivered_per_second },
      ], brief),
      chart("Backlog", points, [{ label: "now", tone: "warn", value: (point) => point.backlog }], brief),
      chart("Time to delivery", points,
        [{ label: "mean", tone: "other", value: (point) => point.mean_latency_ms }], duration)),
  ];
}
