// A value at each position bin: a curve along a track, or a heat map of an arena.
import {rampColour} from "./colours.js";
import {make, makeSvg} from "./dom.js";
import {formatValue} from "./format.js";

const MAP_PIXELS = 360;

/**
 * @param {number[]} coordinates
 * @returns {{low: number, high: number, step: number}} with the usual step between bins
 */
function measureAxis(coordinates) {
  const sorted = [...new Set(coordinates.map(Math.fround))].sort((a, b) => a - b);
  const steps = sorted.slice(1).map((x, at) => x - sorted[at]).sort((a, b) => a - b);
  return {low: sorted[0], high: sorted[sorted.length - 1], step: steps[steps.length >> 1] || 1};
}

/**
 * @param {number[][]} centres
 * @returns {(shares: number[]) => Element[]}
 */
function prepareCurves(centres) {
  const {low, high, step} = measureAxis(centres.map(([x]) => x));
  const order = [...centres.keys()].sort((a, b) => centres[a][0] - centres[b][0]);
  /** @type {number[][]} the bins of each arm: a linearised maze has gaps between them */
  const arms = [];
  order.forEach((bin, at) => {
    if (at === 0 || centres[bin][0] - centres[order[at - 1]][0] > 2.5 * step) {
      arms.push([]);
    }
    arms[arms.length - 1].push(bin);
  });
  const across = (/** @type {number} */ bin) => 100 * (centres[bin][0] - low) / (high - low || 1);
  return shares => {
    const outlines = arms.map(arm => `M${across(arm[0])} 100` +
      arm.map(bin => `L${across(bin)} ${100 - 100 * shares[bin]}`).join("") + "V100");
    const frame = {viewBox: "0 -3 100 103", preserveAspectRatio: "none", class: "curve"};
    const ends = [low, high].map(x => make("span", "", formatValue(x)));
    return [makeSvg("svg", frame, makeSvg("path", {d: outlines.join("")})),
      make("div", "scale quiet", ...ends)];
  };
}

/**
 * @param {number[][]} centres
 * @returns {(shares: number[]) => Element[]}
 */
function prepareMaps(centres) {
  const [x, y] = [0, 1].map(axis => measureAxis(centres.map(centre => centre[axis])));
  const [width, height] = [x, y].map(axis => axis.high - axis.low + axis.step);
  const scale = MAP_PIXELS / Math.max(width, height);
  const [cellWidth, cellHeight] = [x, y].map(axis => Math.max(Math.ceil(axis.step * scale), 4));
  const extent = [x, y].map(axis => `${formatValue(axis.low)} to ${formatValue(axis.high)}`);
  return shares => {
    const canvas = make("canvas", "");
    [canvas.width, canvas.height] = [Math.ceil(width * scale), Math.ceil(height * scale)];
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    // The highest come last, so that of three dimensions one sees the maximum along the third.
    for (const bin of [...centres.keys()].sort((a, b) => shares[a] - shares[b])) {
      pen.fillStyle = rampColour(shares[bin]);
      pen.fillRect(Math.floor((centres[bin][0] - x.low) * scale),
        Math.floor((y.high - centres[bin][1]) * scale), cellWidth, cellHeight);
    }
    return [canvas, make("div", "scale quiet", `x ${extent[0]}, y ${extent[1]}`)];
  };
}

/**
 * Returns the function that draws values on these bins, each figure up to its own peak.
 * @param {number[][]} centres
 */
export function prepareFigures(centres) {
  const draw = centres[0].length === 1 ? prepareCurves(centres) : prepareMaps(centres);
  /** @type {(title: string, values: number[], unit: string) => HTMLElement} */
  return (title, values, unit) => {
    const peak = values.reduce((most, value) => Math.max(most, value), 0);
    const place = centres[values.indexOf(peak)] || [];
    const where = `peak ${formatValue(peak)}${unit} at ${place.map(formatValue).join(", ")}`;
    const caption = make("figcaption", "", make("span", "", title), " ",
      make("span", "quiet", peak > 0 ? where : "none"));
    return make("figure", "", caption, ...draw(values.map(value => value / peak || 0)));
  };
}
