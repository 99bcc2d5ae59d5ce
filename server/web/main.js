// Reads the daemon's counters once a second, and hands them to the parts of the page.
import {showActivity, showGap} from "./activity.js";
import {call, getJson} from "./api.js";
import {offerSets} from "./chords.js";
import {showCollections} from "./collections.js";
import {byId, messageOf} from "./dom.js";
import {formatSeconds} from "./format.js";

/** @typedef {{status: string, backend: string, device: ?string, reason: ?string}} Health */

const REFRESH_MILLISECONDS = 1000;

/**
 * @param {string} status
 * @param {string} summary
 */
function showHealth(status, summary) {
  const badge = byId("health", HTMLElement);
  if (badge.textContent !== status) {
    badge.textContent = status;
    badge.className = `badge ${status === "ok" ? "second" : "alarm"}`;
  }
  byId("summary", HTMLElement).textContent = summary;
}

async function refresh() {
  // In turn, so that a missing key is refused once, and /stats does not count the others as queued.
  /** @type {Health} */
  const health = await getJson("/health");
  /** @type {import("./activity.js").Stats} */
  const stats = await getJson("/stats");
  const metrics = await (await call("GET", "/metrics")).text();
  const detail = [health.backend === "gpu" && health.device, health.reason].filter(Boolean);
  showHealth(health.status, [
    health.backend.toUpperCase() + (detail.length > 0 ? ` (${detail.join("; ")})` : ""),
    `up ${formatSeconds(stats.uptime_seconds)}`,
    `${stats.queue_depth} in the queue`,
  ].join(" · "));
  showActivity(stats, metrics);
  showCollections(stats.collections);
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

keepRefreshing();
