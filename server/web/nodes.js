// The table of a cluster's nodes.
import {byId, make} from "./dom.js";
import {formatBytes} from "./format.js";

/** @typedef {{name: string, shard: number, state: string, lag: number}} Member */

/**
 * @typedef {object} Cluster
 * @property {string} node the one that serves this page
 * @property {boolean} quorum
 * @property {{bytes: number}} log
 * @property {Member[]} nodes
 */

/** @param {Cluster} [cluster] */
export function showNodes(cluster) {
  byId("node-list", HTMLElement).hidden = !cluster;
  if (!cluster) {
    return;
  }
  byId("log-facts", HTMLElement).textContent =
    `${cluster.quorum ? "NATS has a quorum" : "No quorum"} · log ${formatBytes(cluster.log.bytes)}`;
  byId("nodes", HTMLElement).replaceChildren(...cluster.nodes.map(node => make("tr", "",
    make("td", "", node.name, make("span", "quiet", node.name === cluster.node ? " (this)" : "")),
    make("td", "number", String(node.shard)),
    make("td", "number", node.lag.toLocaleString("en")),
    make("td", node.state === "ready" ? "" : "alarm", node.state.replace("_", " ")))));
}
