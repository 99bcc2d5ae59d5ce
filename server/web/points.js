// A collection's points, a page at a time, or those most like one of them.
import {ask} from "./api.js";
import {byId, say, Status} from "./dom.js";
import {formatCount} from "./format.js";
import {textOf} from "./json.js";
import {highlight} from "./projection.js";
import {makePointTable} from "./table.js";

/**
 * @typedef {object} View what is being looked at
 * @property {string} path of the collection
 * @property {string} using
 * @property {number} size
 * @property {string} distance
 * @property {string} form dense, sparse, multi, or none if the collection has no vector
 * @property {object} [filter]
 */

const PAGE = 15;

const table = byId("points", HTMLElement);
const previous = byId("points-previous", HTMLButtonElement);
const next = byId("points-next", HTMLButtonElement);
const all = byId("points-all", HTMLButtonElement);
const status = new Status("points-note");

export function clearPoints() {
  status.forget();
  table.replaceChildren();
  previous.hidden = next.hidden = all.hidden = true;
}

/**
 * @param {View} view
 * @param {unknown[]} offsets the first id of each page after the first, up to this one
 */
export function listPoints(view, offsets = []) {
  const {path, filter} = view;
  const offset = offsets[offsets.length - 1];
  const replies = Promise.all([ask("POST", `${path}/points/scroll`, {filter, limit: PAGE, offset}),
    ask("POST", `${path}/points/count`, {filter})]);
  return status.follow(replies, ([{points, next_page_offset: following}, {count}]) => {
    const first = offsets.length * PAGE;
    const range = `${first + 1} to ${first + points.length} of ${formatCount(count, "point")}.`;
    const none = filter ? "No point passes the filter." : "No points yet.";
    const pick = view.form === "none" ? undefined
      : (/** @type {unknown} */ id) => listSimilar(view, id, offsets);
    const hint = pick ? " Click one for similar points." : "";
    say(status.note, points.length > 0 ? range + hint : none);
    table.replaceChildren(...points.length > 0 ? [makePointTable(points, pick)] : []);
    highlight([]);
    all.hidden = true;
    previous.hidden = next.hidden = offsets.length === 0 && following === null;
    previous.disabled = offsets.length === 0;
    next.disabled = following === null;
    previous.onclick = () => listPoints(view, offsets.slice(0, -1));
    next.onclick = () => listPoints(view, [...offsets, following]);
  });
}

/**
 * @param {View} view
 * @param {unknown} id
 * @param {unknown[]} offsets of the page to go back to
 */
export function listSimilar(view, id, offsets = []) {
  const {path, filter} = view;
  const query = {query: id, using: view.using, filter, limit: PAGE - 1, with_payload: true};
  const replies = Promise.all([ask("POST", `${path}/points`, {ids: [id]}),
    ask("POST", `${path}/points/query`, query)]);
  return status.follow(replies, ([itself, similar]) => {
    /** @type {import("./table.js").Point[]} */
    const points = [...itself, ...similar.points];
    const measure = new Map([["Cosine", "cosine"], ["Dot", "dot product"],
      ["Leaf", `leaves shared, of ${view.size}`]]).get(view.distance) || "distance";
    say(status.note, `Point ${textOf(id)}, then those most like it, by ${measure}.`);
    const found = makePointTable(points, other => listSimilar(view, other, offsets));
    found.classList.add("similar");
    table.replaceChildren(found);
    highlight(points.map(point => point.id));
    previous.hidden = next.hidden = true;
    all.hidden = false;
    all.onclick = () => listPoints(view, offsets);
  });
}
