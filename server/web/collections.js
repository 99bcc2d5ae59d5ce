// The table of collections, with the progress of their indexes.
import {browse} from "./console.js";
import {byId, make} from "./dom.js";
import {formatBytes} from "./format.js";

/** @typedef {{type: string, state: string, progress: number, error?: string}} Index */

/**
 * @typedef {object} Collection
 * @property {number} points
 * @property {number} host_bytes
 * @property {number} gpu_bytes
 * @property {number} disk_bytes
 * @property {string} [damage]
 * @property {Record<string, Index>} [indexes] by the name of the vector
 */

const table = byId("collections", HTMLTableSectionElement);

/** @param {[string, Index]} entry */
function describeIndex([vector, index]) {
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

/** @param {string} name */
function makeRow(name) {
  const link = make("button", "link", name);
  link.onclick = () => browse(name);
  const figures = [0, 1, 2, 3].map(() => make("td", "number"));
  return make("tr", "", make("td", "", link), ...figures, make("td", ""));
}

/**
 * Rows are kept while the names stay the same, so that a refresh does not take away the focus.
 * @param {Record<string, Collection>} collections
 */
export function showCollections(collections) {
  const names = Object.keys(collections).sort();
  if (names.join("/") !== [...table.rows].map(row => row.cells[0].textContent).join("/")) {
    table.replaceChildren(...names.map(makeRow));
  }
  byId("no-collections", HTMLElement).hidden = names.length > 0;
  names.forEach((name, at) => {
    const collection = collections[name];
    const [, points, host, gpu, disk, state] = table.rows[at].cells;
    points.textContent = collection.points.toLocaleString("en");
    host.textContent = formatBytes(collection.host_bytes);
    gpu.textContent = formatBytes(collection.gpu_bytes);
    disk.textContent = formatBytes(collection.disk_bytes);
    state.replaceChildren(...describeState(collection));
  });
}
