// Shows the page that the address names, and hands it the daemon's counters once a second.
import {showActivity, showGap} from "./activity.js";
import {call, getJson} from "./api.js";
import {offerSets} from "./chords.js";
import {closeCollection, openCollection, updateCollection} from "./collection.js";
import {showCollections, showDecoders} from "./collections.js";
import "./console.js";
import {openDecoder} from "./decoder.js";
import {byId, make, messageOf} from "./dom.js";
import {formatSeconds} from "./format.js";
import {showNodes} from "./nodes.js";
import {offerUpload} from "./upload.js";

/**
 * @typedef {object} Health
 * @property {string} status
 * @property {string} backend
 * @property {?string} device
 * @property {?string} reason why the GPU is not in use
 * @property {string[]} [problems]
 * @property {import("./nodes.js").Cluster} [cluster]
 */

const REFRESH_MILLISECONDS = 1000;
/** @type {Map<string, {id: string, open: (name: string) => void}>} */
const PAGES = new Map([
  ["", {id: "overview", open: () => {}}],
  ["collections", {id: "collection-page", open: openCollection}],
  ["decoders", {id: "decoder-page", open: openDecoder}],
  ["new", {id: "new-page", open: () => offerUpload(null)}],
]);

function route() {
  const [, kind = "", name = ""] = location.hash.split("/");
  const decoded = decodeURIComponent(name);
  closeCollection();
  for (const [key, {id, open}] of PAGES) {
    const page = byId(id, HTMLElement);
    page.hidden = key !== (PAGES.has(kind) ? kind : "");
    if (!page.hidden) {
      page.querySelectorAll(".name").forEach(heading => (heading.textContent = decoded));
      open(decoded);
    }
  }
  document.title = decoded ? `${decoded} · akin` : "akin";
  scrollTo(0, 0);
}

/**
 * Having no GPU is no fault, so the loader's own words are left to /health.
 * @param {Health} health
 */
function describeBackend({backend, device, reason}) {
  if (backend === "gpu") {
    return `On the GPU, ${device}${reason ? ` (${reason})` : ""}`;
  }
  if (/^no GPU module/.test(reason || "")) {
    return "On the CPU: this build has no GPU support";
  }
  const isAbsent = /^no (NVIDIA driver|GPU)/.test(reason || "");
  return isAbsent ? "On the CPU: there is no GPU" : `On the CPU${reason ? `: ${reason}` : ""}`;
}

/**
 * @param {string} status
 * @param {string} summary
 * @param {string[]} problems
 */
function showHealth(status, summary, problems = []) {
  const badge = byId("health", HTMLElement);
  if (badge.textContent !== status) {
    badge.textContent = status;
    badge.className = `badge ${status === "ok" ? "second" : "alarm"}`;
  }
  byId("summary", HTMLElement).textContent = summary;
  byId("problems", HTMLElement).replaceChildren(...problems.map(text => make("p", "alarm", text)));
}

async function refresh() {
  // In turn, so that a missing key is refused once, and /stats does not count the others as queued.
  /** @type {Health} */
  const health = await getJson("/health");
  /** @type {import("./activity.js").Stats} */
  const stats = await getJson("/stats");
  const metrics = await (await call("GET", "/metrics")).text();
  showHealth(health.status, [
    describeBackend(health),
    `up ${formatSeconds(stats.uptime_seconds)}`,
    `${stats.queue_depth} in the queue`,
  ].join(" · "), health.problems);
  document.body.classList.toggle("has-gpu",
    health.backend === "gpu" || stats.gpu_searches + stats.cpu_fallbacks > 0);
  showActivity(stats, metrics);
  showNodes(health.cluster);
  showCollections(stats.collections);
  showDecoders(stats.decoders);
  updateCollection(stats.collections);
  await offerSets(Object.keys(stats.collections));
}

async function keepRefreshing() {
  try {
    await refresh();
  } catch (error) {
    showHealth("no answer", messageOf(error));
    showGap();
  }
  setTimeout(keepRefreshing, REFRESH_MILLISECONDS);
}

addEventListener("hashchange", route);
keepRefreshing();
route();
