// The page of one collection: it holds what is being looked at, and hands that to the parts.
import {getJson, pathOf} from "./api.js";
import {byId, messageOf, say, Status} from "./dom.js";
import {parseFilter} from "./filter.js";
import {formatBytes, formatCount} from "./format.js";
import {clearPoints, listPoints, listSimilar} from "./points.js";
import {clearProjection, showProjection} from "./projection.js";
import {clearSchema, showSchema, vectorsOf} from "./schema.js";
import {offerUpload} from "./upload.js";

const parts = byId("collection-parts", HTMLElement);
const facts = byId("collection-facts", HTMLElement);
const using = byId("using", HTMLSelectElement);
const filter = byId("filter", HTMLInputElement);
const filterNote = byId("filter-note", HTMLElement);
const status = new Status("collection-note");

/** @type {{name: string, vectors: import("./schema.js").Vectors, state: string} | null} */
let shown = null;

function explore() {
  if (!shown) {
    return;
  }
  const vector = shown.vectors.get(using.value) || {size: 0, distance: "", form: "none"};
  try {
    const path = pathOf("collections", shown.name);
    const view = {path, using: using.value, ...vector, filter: parseFilter(filter.value)};
    say(filterNote, "");
    clearPoints();
    listPoints(view);
    if (vector.form === "dense") {
      showProjection(view, id => listSimilar(view, id));
    } else {
      clearProjection();
      say(byId("projection-note", HTMLElement), "Only dense vectors are drawn.");
    }
  } catch (error) {
    say(filterNote, messageOf(error), true);
  }
}

export function closeCollection() {
  status.forget();
  shown = null;
  parts.hidden = true;
  facts.textContent = filter.value = "";
  clearSchema();
  clearPoints();
  clearProjection();
}

/** @param {string} name */
export function openCollection(name) {
  const replies = Promise.all([getJson(pathOf("collections", name)), getJson("/stats")]);
  status.follow(replies, ([{result}, stats]) => {
    shown = {name, state: "", vectors: vectorsOf(result.config.params)};
    const names = [...shown.vectors.keys()];
    using.replaceChildren(...names.map(vector => new Option(vector || "unnamed", vector)));
    using.hidden = names.length < 2;
    const indexed = Object.entries(result.payload_schema)
      .map(([key, schema]) => `${key} (${schema.data_type})`);
    say(byId("payload-schema", HTMLElement),
      indexed.length > 0 ? `Indexed payload fields: ${indexed.join(", ")}` : "");
    parts.hidden = false;
    updateCollection(stats.collections);
    offerUpload({name, vectors: names, onStored: explore});
    explore();
  });
}

/**
 * Keeps the figures and the indexes up to date. The points stay as they are, to be read.
 * @param {Record<string, import("./collections.js").Collection>} collections
 */
export function updateCollection(collections) {
  const usage = shown && new Map(Object.entries(collections)).get(shown.name);
  if (!shown || !usage) {
    facts.textContent = shown ? "has been deleted" : "";
    return;
  }
  facts.textContent = [formatCount(usage.points, "point"),
    `${formatBytes(usage.host_bytes)} in memory`, `${formatBytes(usage.disk_bytes)} on disk`,
  ].join(" · ");
  const state = JSON.stringify([usage.points, usage.indexes]);
  if (state !== shown.state) {
    shown.state = state;
    showSchema(pathOf("collections", shown.name), shown.vectors, Object.keys(usage.indexes || {}));
  }
}

using.onchange = explore;
byId("filter-form", HTMLFormElement).onsubmit = event => {
  event.preventDefault();
  explore();
};
