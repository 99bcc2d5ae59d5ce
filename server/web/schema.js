// A collection's vectors, each with its index and the recall that was measured for it.
import {ask, getJson} from "./api.js";
import {describeIndex} from "./collections.js";
import {byId, make, messageOf, say, Status} from "./dom.js";

/** @typedef {import("./collections.js").Index} Index */
/** @typedef {Index & Record<string, unknown>} Details */
/** @typedef {Map<string, {size: number, distance: string, form: string}>} Vectors */

const SETTINGS = ["lists", "subvectors", "bits", "hnsw_ef", "probes", "rescore", "indexed_points"];

const table = byId("vectors", HTMLTableSectionElement);
const status = new Status("schema-note");

/**
 * @param {string} path
 * @param {string} using
 */
function makeBuildButton(path, using) {
  const button = make("button", "link", "Build an index");
  button.onclick = () => ask("PUT", `${path}/vector-index`, {using})
    .catch(error => say(status.note, messageOf(error), true));
  return button;
}

/** @param {Details} index */
function describeDetails(index) {
  const settings = SETTINGS.filter(name => index[name] !== undefined)
    .map(name => `${name.replace("_", " ")} ${Number(index[name]).toLocaleString("en")}`);
  return [describeIndex(["", index]), make("div", "quiet", settings.join(" · "))];
}

/**
 * @param {{vectors: any, sparse_vectors?: object}} params of a collection's config
 * @returns {Vectors}
 */
export function vectorsOf(params) {
  const dense = typeof params.vectors.size === "number" ? {"": params.vectors} : params.vectors;
  const vectors = new Map();
  for (const [name, {size, distance, multivector_config: multi}] of Object.entries(dense)) {
    vectors.set(name, {size, distance, form: multi ? "multi" : "dense"});
  }
  for (const name of Object.keys(params.sparse_vectors || {})) {
    vectors.set(name, {size: 0, distance: "Dot", form: "sparse"});
  }
  return vectors;
}

export function clearSchema() {
  status.forget();
  table.replaceChildren();
}

/**
 * @param {string} path
 * @param {Vectors} vectors
 * @param {string[]} indexed the vectors that have an index
 */
export function showSchema(path, vectors, indexed) {
  /** @type {Promise<({result: Details} | null)[]>} */
  const replies = Promise.all([...vectors.keys()].map(using => indexed.includes(using)
    ? getJson(`${path}/vector-index?${new URLSearchParams({using})}`) : null));
  return status.follow(replies, indexes => {
    table.replaceChildren(...[...vectors].map(([name, {size, distance, form}], at) => {
      const reply = indexes[at];
      const recall = reply && reply.result.recall;
      const measured = typeof recall === "number" ? recall.toFixed(3) : "–";
      const isExactOnly = form !== "dense" || distance === "Leaf" || distance === "Manhattan";
      const offer = isExactOnly ? [] : [" ", makeBuildButton(path, name)];
      const shape = (form === "multi" ? "n × " : "") + size.toLocaleString("en");
      const own = form === "sparse" ? "Inverted." : "None.";
      return make("tr", "",
        make("td", name ? "" : "quiet", name || "unnamed"),
        make("td", "number", form === "sparse" ? "sparse" : shape),
        make("td", "", distance),
        make("td", "number", reply ? measured : "exact"),
        make("td", "", ...reply ? describeDetails(reply.result) : [own, ...offer]));
    }));
  }, "");
}
