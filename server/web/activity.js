// The charts. The daemon's counters only grow, so each point is the difference of two readings.
import {Chart} from "./chart.js";
import {byId} from "./dom.js";
import {formatBytes, formatNumber, formatSeconds} from "./format.js";

/**
 * @typedef {object} Stats
 * @property {number} uptime_seconds
 * @property {number} queue_depth
 * @property {number} gpu_searches
 * @property {number} cpu_searches
 * @property {number} cpu_fallbacks
 * @property {Record<string, number>} replies
 * @property {{resident_bytes: number, gpu_bytes: number}} memory
 * @property {Record<string, import("./collections.js").Collection>} collections
 * @property {Record<string, import("./collections.js").Usage>} decoders
 */

/** @typedef {Map<number, number>} Histogram how many requests took at most so many seconds */

// Watching the daemon is not load on it.
const WATCHING = /route="\/(stats|metrics|cluster|health|healthz|livez|readyz|dashboard[^"]*)"/;

/** @param {number} value */
const formatRate = value => `${formatNumber(value)}/s`;

const throughput = new Chart("Throughput", {requests: "first", errors: "alarm"}, formatRate);
const latency = new Chart("Latency", {median: "first", p99: "second"}, formatSeconds);
const backends = new Chart(
  "Searches", {GPU: "second", CPU: "first", fallbacks: "alarm"}, formatRate);
const memory = new Chart("Memory", {host: "first", GPU: "second"}, formatBytes, 2);
byId("charts", HTMLElement).append(
  throughput.element, latency.element, backends.element, memory.element);
for (const {path, label} of [backends.lines[0], backends.lines[2], memory.lines[1]]) {
  path.classList.add("gpu");
  label.classList.add("gpu");
}

/**
 * Sums the latency histograms of all routes.
 * @param {string} metrics in Prometheus's text format
 */
function readHistogram(metrics) {
  /** @type {Histogram} */
  const counts = new Map();
  for (const line of metrics.split("\n")) {
    const found = /^akin_request_seconds_bucket\{.*le="([^"]+)"\} (\S+)$/.exec(line);
    if (found && !WATCHING.test(line)) {
      const bound = found[1] === "+Inf" ? Infinity : Number(found[1]);
      counts.set(bound, (counts.get(bound) || 0) + Number(found[2]));
    }
  }
  return counts;
}

/**
 * Interpolated within its bucket; NaN if there were no requests.
 * @param {Histogram} counts
 * @param {number} share
 */
function quantile(counts, share) {
  const rank = share * (counts.get(Infinity) || NaN);
  let [lastBound, lastCount] = [0, 0];
  for (const [bound, count] of counts) {
    if (count >= rank) {
      const width = bound === Infinity ? 0 : bound - lastBound;
      return lastBound + width * (rank - lastCount) / (count - lastCount);
    }
    [lastBound, lastCount] = [bound, count];
  }
  return NaN;
}

/** @param {Stats} stats */
function countErrors(stats) {
  const errors = Object.entries(stats.replies).filter(([code]) => Number(code) >= 400);
  return errors.reduce((sum, [, count]) => sum + count, 0);
}

/** @type {{stats: Stats, histogram: Histogram} | null} */
let previous = null;

/**
 * @param {Stats} stats
 * @param {string} metrics
 */
export function showActivity(stats, metrics) {
  const before = previous;
  const histogram = readHistogram(metrics);
  previous = {stats, histogram};
  memory.add([stats.memory.resident_bytes, stats.memory.gpu_bytes]);
  // A restart takes the counters back to zero.
  if (!before || stats.uptime_seconds <= before.stats.uptime_seconds) {
    return;
  }
  const seconds = stats.uptime_seconds - before.stats.uptime_seconds;
  /** @param {(stats: Stats) => number} read */
  const rate = read => Math.max(read(stats) - read(before.stats), 0) / seconds;
  const recent = new Map([...histogram].map(
    ([bound, count]) => [bound, Math.max(count - (before.histogram.get(bound) || 0), 0)]));
  throughput.add([(recent.get(Infinity) || 0) / seconds, rate(countErrors)]);
  latency.add([quantile(recent, 0.5), quantile(recent, 0.99)]);
  backends.add([rate(s => s.gpu_searches), rate(s => s.cpu_searches), rate(s => s.cpu_fallbacks)]);
}

/** Breaks every line, for a reading that could not be taken. */
export function showGap() {
  previous = null;
  for (const chart of [throughput, latency, backends, memory]) {
    chart.add(chart.lines.map(() => NaN));
  }
}
