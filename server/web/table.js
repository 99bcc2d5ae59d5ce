// Points as a table, with a column for each payload field.
import {make} from "./dom.js";
import {formatValue} from "./format.js";
import {fieldsOf, numberOf, textOf} from "./json.js";

/** @typedef {{id: unknown, payload?: ?object, score?: unknown, vector?: unknown}} Point */

const MOST_COLUMNS = 40;
const MOST_CHARACTERS = 2000;

/** @param {unknown} value */
function makeCell(value) {
  const text = value === undefined ? "" : textOf(value).slice(0, MOST_CHARACTERS);
  const cell = make("td", "", make("div", "clipped", text));
  cell.title = text;
  return cell;
}

/** @param {unknown} vector */
function abbreviate(vector) {
  if (!Array.isArray(vector)) {
    return vector ? Object.keys(vector).join(", ") : "";
  }
  return vector.slice(0, 5).map(x => formatValue(numberOf(x))).join(", ") +
    (vector.length > 5 ? ", …" : "");
}

/**
 * @param {Point[]} points
 * @param {(id: unknown) => void} [onPick]
 */
export function makePointTable(points, onPick) {
  const fields = points.map(point => fieldsOf(point.payload || null));
  const allKeys = [...new Set(fields.flatMap(found => [...found.keys()]))];
  const keys = allKeys.slice(0, MOST_COLUMNS);
  const hasScores = points.some(point => point.score !== undefined);
  const hasVectors = points.some(point => point.vector);
  const names = ["id", ...hasScores ? ["score"] : [], ...hasVectors ? ["vector"] : [], ...keys];
  if (keys.length < allKeys.length) {
    names.push(`and ${allKeys.length - keys.length} more fields`);
  }
  const rows = points.map((point, at) => {
    const score = point.score === undefined ? "" : formatValue(numberOf(point.score));
    const row = make("tr", onPick ? "pickable" : "",
      make("td", "", onPick ? make("button", "link", textOf(point.id)) : textOf(point.id)),
      ...hasScores ? [makeCell(score)] : [],
      ...hasVectors ? [makeCell(abbreviate(point.vector))] : [],
      ...keys.map(key => makeCell(fields[at].get(key))));
    // Selecting a cell's text is not a click.
    row.onclick = () => onPick && !String(getSelection()) && onPick(point.id);
    return row;
  });
  const heads = names.map(name => make("th", "", make("div", "clipped", name)));
  return make("table", "", make("thead", "", make("tr", "", ...heads)), make("tbody", "", ...rows));
}
