// Tables, and the means to filter and sort a long one. Those live in the address.
import { html } from "./dom.js";
import { link, whole } from "./parts.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./api.js").Query} Query */
/**
 * Sorted by its `rank`, text goes up and numbers go down.
 * @template Row
 * @typedef {[title: string, style: string, cell: (row: Row) => Child | Child[],
 *   rank?: (row: Row) => string | number]} Column
 */

const FIRST_ROWS = 100;
const { compare } = new Intl.Collator("en", { numeric: true });

/** @param {[string, string, ...unknown[]]} column */
const plainHeading = ([title, style]) => html("th", { class: style, scope: "col" }, title);

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} [keyOf] With it, rows hold still under the pointer.
 * @param {(column: Column<Row>) => HTMLElement} head
 */
export function table(columns, rows, keyOf, head = plainHeading) {
  const lines = rows.map((row) => html("tr", { "data-key": keyOf?.(row) ?? null },
    ...columns.map(([title, style, cell]) =>
      html("td", { class: style, "data-label": title }, ...[cell(row)].flat()))));
  return html("div.scroll", {}, html("table", {},
    html("thead", {}, html("tr", {}, ...columns.map(head))),
    html("tbody", { "data-rows": keyOf ? "" : null }, ...lines)));
}

/**
 * A table whose headings sort it, and that shows only its first rows until it is asked for all.
 * @template Row
 * @param {string} view
 * @param {Query} query
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 */
export function sortedTable(view, query, columns, rows, keyOf) {
  const { sort = "" } = query;
  const isReversed = sort.startsWith("-");
  const sortedBy = columns.find(([title, , , rank]) => rank && title === sort.slice(isReversed ? 1 : 0));
  const rank = sortedBy?.[3] ?? (() => 0);
  const sorted = [...rows].sort((first, second) => {
    const [a, b] = [rank(first), rank(second)];
    return (isReversed ? -1 : 1) * (typeof a === "string" ? compare(a, String(b)) : Number(b) - a);
  });
  const goesUp = rows.length > 0 && (typeof rank(rows[0]) === "string") !== isReversed;
  const head = (/** @type {Column<Row>} */ column) => {
    const [title, style, , canSort] = column;
    const order = column === sortedBy && (goesUp ? "ascending" : "descending");
    return html("th", { class: style, scope: "col", "aria-sort": order },
      canSort ? link(title, view, { ...query, sort: sort === title ? `-${title}` : title }) : title);
  };
  const shown = query.rows === "all" ? sorted : sorted.slice(0, FIRST_ROWS);
  return [
    table(columns, shown, keyOf, head),
    shown.length < rows.length &&
      html("p.more", {}, link(`Show all ${whole(rows.length)}`, view, { ...query, rows: "all" })),
  ];
}

/** What is typed in it becomes the parameter `filter`. @type {(label: string, query: Query) => HTMLElement} */
export const filterField = (label, { filter = "" }) => html("input.filter",
  { type: "search", name: "filter", "aria-label": label, placeholder: label, autocomplete: "off", value: filter });
