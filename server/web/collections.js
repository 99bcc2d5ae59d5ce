// The tables of collections and decoders, with the progress of indexes.
import {linkTo} from "./api.js";
import {byId, make} from "./dom.js";
import {formatBytes} from "./format.js";

/** @typedef {{type: string, state: string, progress: number, error?: string}} Index */

/** @typedef {{host_bytes: number, gpu_bytes: number, disk_bytes: number, damage?: string}} Usage */
/** @typedef {Usage & {points: number, indexes?: Record<string, Index>}} Collection */

/** @param {[string, Index]} entry */
export function describeIndex([vector, index]) {
  const words = `${vector && `${vector}: `}${index.type}, ${index.state}`;
  if (index.state !== "training") {
    const reason = index.error ? `: ${index.error}` : "";
    return make("div", index.state === "failed" ? "alarm" : "", words + reason);
  }
  const bar = make("progress", "");
  bar.value = index.progress;
  return make("div", "", words, bar, ` ${Math.floor(100 * index.progress)}%`);
}

/** @param {Collection} collection */
function describeState(collection) {
  if (collection.damage) {
    return [make("span", "alarm", `damaged: ${collection.damage}`)];
  }
  const indexes = Object.entries(collection.indexes || {}).map(describeIndex);
  return indexes.length > 0 ? indexes : [make("span", "quiet", "none")];
}

/**
 * Rows and links are kept while the names stay the same, so that a refresh does not take away the
 * focus.
 * @template Entry
 * @param {"collections" | "decoders"} kind
 * @param {Record<string, Entry>} entries
 * @param {(entry: Entry) => HTMLElement[]} makeCells those after the name
 */
function showTable(kind, entries, makeCells) {
  const table = byId(kind, HTMLTableSectionElement);
  const names = Object.keys(entries).sort();
  if (names.join("/") !== [...table.rows].map(row => row.cells[0].textContent).join("/")) {
    table.replaceChildren(...names.map(name => {
      const link = make("a", "", name);
      link.href = linkTo(kind, name);
      return make("tr", "", make("td", "", link));
    }));
  }
  names.forEach((name, at) => {
    const row = table.rows[at];
    [...row.cells].slice(1).forEach(cell => cell.remove());
    row.append(...makeCells(entries[name]));
  });
}

/** @param {Usage} usage */
function makeSizes(usage) {
  return [make("td", "number", formatBytes(usage.host_bytes)),
    make("td", "number gpu", formatBytes(usage.gpu_bytes)),
    make("td", "number", formatBytes(usage.disk_bytes))];
}

/** @param {Record<string, Collection>} collections */
export function showCollections(collections) {
  byId("no-collections", HTMLElement).hidden = Object.keys(collections).length > 0;
  showTable("collections", collections, collection => [
    make("td", "number", collection.points.toLocaleString("en")), ...makeSizes(collection),
    make("td", "", ...describeState(collection))]);
}

/** @param {Record<string, Usage>} decoders */
export function showDecoders(decoders) {
  byId("decoder-list", HTMLElement).hidden = Object.keys(decoders).length === 0;
  showTable("decoders", decoders, decoder => [...makeSizes(decoder),
    make("td", "alarm", decoder.damage ? `damaged: ${decoder.damage}` : "")]);
}
