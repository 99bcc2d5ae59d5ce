// A file's way in: the daemon first says how it would read the file, and stores it on a click.
import {ask, linkTo, pathOf, Refusal} from "./api.js";
import {byId, make, messageOf, say, Status} from "./dom.js";
import {formatBytes, formatCount} from "./format.js";
import {textOf} from "./json.js";
import {makePointTable} from "./table.js";

/** @typedef {{name: string, vectors: string[], onStored: () => void}} Target */
/** @typedef {{name: ?string, number: number, role: string}} Column */

/**
 * @typedef {object} Preview
 * @property {number} rows
 * @property {?number} vector_size
 * @property {{format: string, columns?: Column[]}} read_as
 * @property {import("./table.js").Point[]} preview
 */

const PREVIEW_BYTES = 8 << 20;
/** @type {[string, string, RegExp][]} */
const FORMATS = [
  ["CSV", "text/csv", /^(csv|txt)$/],
  ["TSV", "text/tab-separated-values", /^(tsv|tab)$/],
  ["JSON Lines", "application/x-ndjson", /^(jsonl?|ndjson)$/],
  ["GloVe or word2vec", "text/x-word2vec", /^vec$/],
  [".npy", "application/x-npy", /^npy$/],
  [".npz", "application/x-npz", /^npz$/],
  [".fvecs", "application/x-fvecs", /^fvecs$/],
  [".bvecs", "application/x-bvecs", /^bvecs$/],
  [".ivecs", "application/x-ivecs", /^ivecs$/],
];

const section = byId("upload", HTMLElement);
const form = byId("upload-form", HTMLFormElement);
const controls = byId("upload-controls", HTMLFieldSetElement);
const picker = byId("upload-file", HTMLInputElement);
const format = byId("upload-format", HTMLSelectElement);
const using = byId("upload-using", HTMLSelectElement);
const newName = byId("upload-name", HTMLInputElement);
const distance = byId("upload-distance", HTMLSelectElement);
const storeButton = byId("upload-store", HTMLButtonElement);
const output = byId("upload-preview", HTMLElement);
const status = new Status("upload-note");

/** @type {Target | null} null for a collection that is yet to be made */
let target = null;

/**
 * @param {File} file
 * @param {Record<string, string>} extra
 */
function describeRequest(file, extra) {
  const query = new URLSearchParams(extra);
  for (const [name, value] of new FormData(form)) {
    if (value) {
      query.set(name, value === "(none)" ? "" : String(value));
    }
  }
  /** @type {Record<string, string>} */
  const headers = {"Content-Type": format.value};
  if (/\.gz$/i.test(file.name)) {
    headers["Content-Encoding"] = "gzip";
  }
  return {query, headers};
}

/** @param {Preview["read_as"]} readAs */
function describeReading({columns = [], ...facts}) {
  const stated = Object.entries(facts).filter(([, value]) => value !== null)
    .map(([name, value]) => [name.replace("_", " "), textOf(value)]);
  const roles = ["id", "vector", "payload", "ignored"].map(role => [role, columns
    .filter(column => column.role === role)
    .map(column => column.name === null ? `column ${column.number}` : column.name).join(", ")]);
  return make("dl", "facts", ...[...stated, ...roles].filter(([, text]) => text)
    .map(([name, text]) => make("div", "", make("dt", "", name), make("dd", "", text))));
}

/**
 * Leaves no empty collection behind a file that is refused.
 * @param {string} name
 * @param {?number} size
 * @param {() => Promise<{imported: number}>} send
 */
async function createAnd(name, size, send) {
  const path = pathOf("collections", name);
  await ask("PUT", path, {vectors: {size, distance: distance.value}});
  return send().catch(async error => {
    if (error instanceof Refusal && (await ask("GET", path)).points_count === 0) {
      await ask("DELETE", path);
    }
    throw error;
  });
}

/**
 * @param {File} file
 * @param {?number} size
 */
async function store(file, size) {
  const into = target;
  const name = into ? into.name : newName.value;
  const {query, headers} = describeRequest(file, {});
  const path = `${pathOf("collections", name)}/points/import?${query}`;
  const send = () => ask("POST", path, file, headers);
  controls.disabled = true;
  say(status.note, `Storing ${formatBytes(file.size)} in ${name}…`);
  try {
    const {imported} = await (into ? send() : createAnd(name, size, send));
    reset();
    say(status.note, `Stored ${formatCount(imported, "row")} in ${name}.`);
    if (into === target && into) {
      into.onStored();
    } else if (into === target && section.offsetParent) {
      location.hash = linkTo("collections", name);
    }
  } catch (error) {
    const outcome = error instanceof Refusal
      ? "Nothing was stored." : `${name} holds either all of the file or none of it.`;
    say(status.note, `${messageOf(error)}. ${outcome}`, true);
  } finally {
    controls.disabled = false;
  }
}

/**
 * @param {File} file
 * @param {boolean} isPartial
 * @returns {Promise<{found: Preview, isPartial: boolean}>}
 */
async function dryRun(file, isPartial) {
  const {query, headers} = describeRequest(
    file, {partial: String(isPartial), ...target && {dry_run: "true"}});
  const path = target ? `${pathOf("collections", target.name)}/points/import` : "/import/preview";
  const part = isPartial ? file.slice(0, PREVIEW_BYTES) : file;
  try {
    return {found: await ask("POST", `${path}?${query}`, part, headers), isPartial};
  } catch (error) {
    // An array in Fortran order can only be read whole.
    if (isPartial && messageOf(error).startsWith("partial:")) {
      return dryRun(file, false);
    }
    throw error;
  }
}

function preview() {
  const [file] = picker.files || [];
  output.replaceChildren();
  storeButton.disabled = true;
  if (!file) {
    return status.forget();
  }
  // The directory of an .npz file is at its end.
  const mayBeCut = file.size > PREVIEW_BYTES && format.value !== "application/x-npz";
  status.follow(dryRun(file, mayBeCut), ({found, isPartial}) => {
    const size = found.vector_size ? ` with vectors of ${found.vector_size}` : " without vectors";
    const scope = isPartial ? ` in the first ${formatBytes(PREVIEW_BYTES)}` : "";
    say(status.note, `${formatCount(found.rows, "row")}${size}${scope}. Nothing is stored yet.`);
    output.replaceChildren(describeReading(found.read_as),
      make("div", "scrolls", makePointTable(found.preview)));
    storeButton.disabled = false;
    storeButton.onclick = () => (target || newName.reportValidity()) &&
      store(file, found.vector_size);
  }, "Reading…");
}

function reset() {
  form.reset();
  preview();
}

/** @param {Target | null} into */
export function offerUpload(into) {
  target = into;
  const vectors = into ? into.vectors : [];
  using.replaceChildren(...["", ...vectors.filter(Boolean)].map(name => new Option(name, name)));
  for (const label of form.querySelectorAll("label")) {
    if (label.dataset.into && label.control) {
      label.hidden = (label.dataset.into === "new") === Boolean(into);
      label.control.toggleAttribute("disabled", label.hidden);
    }
  }
  byId(into ? "collection-parts" : "new-page", HTMLElement).append(section);
  reset();
}

format.append(...FORMATS.map(([name, type]) => new Option(name, type)));
form.addEventListener("submit", event => event.preventDefault());
form.addEventListener("change", event => {
  const [file] = picker.files || [];
  if (event.target === picker && file) {
    const [stem, ...suffixes] = file.name.replace(/\.gz$/i, "").split(".");
    const suffix = (suffixes.pop() || "").toLowerCase();
    format.selectedIndex = Math.max(FORMATS.findIndex(([, , pattern]) => pattern.test(suffix)), 0);
    newName.value = newName.value || stem;
  }
  if (event.target !== newName && event.target !== distance) {
    preview();
  }
});
