// Colours for categories and for quantities, and their legends.
import {make} from "./dom.js";
import {formatValue} from "./format.js";
import {numberOf, textOf} from "./json.js";

const CATEGORIES = ["#3b82f6", "#f59e0b", "#10b981", "#ef4444", "#a855f7", "#06b6d4", "#ec4899",
  "#84cc16", "#a16207", "#4338ca", "#0f766e", "#fda4af"];
const OTHER = "#9aa3b2";
// Lightness rises steadily, so that the order survives colour blindness.
const RAMP = [[44, 30, 110], [40, 100, 165], [25, 160, 150], [130, 205, 90], [245, 220, 50]];

/** @param {number} share from 0 to 1 */
export function rampColour(share) {
  const place = Math.min(Math.max(share || 0, 0), 1) * (RAMP.length - 1);
  const low = Math.min(Math.floor(place), RAMP.length - 2);
  const mixed = RAMP[low].map((from, at) => from + (place - low) * (RAMP[low + 1][at] - from));
  return `rgb(${mixed.map(Math.round).join(",")})`;
}

/**
 * @param {string} low
 * @param {string} high
 */
export function makeRamp(low, high) {
  const bar = make("span", "ramp");
  bar.style.background = `linear-gradient(90deg, ${RAMP.map(rgb => `rgb(${rgb})`).join(",")})`;
  return make("span", "key", low, bar, high);
}

/**
 * @param {string} colour
 * @param {string} name
 */
function makeKey(colour, name) {
  const swatch = make("span", "swatch");
  swatch.style.background = colour;
  return make("span", "key", swatch, make("span", "clipped", name));
}

/**
 * How often each value occurs, by its JSON, commonest first.
 * @param {unknown[]} values
 */
function tally(values) {
  /** @type {Map<string, {value: unknown, count: number}>} */
  const seen = new Map();
  for (const value of values.filter(value => value !== undefined && value !== null)) {
    const entry = seen.get(JSON.stringify(value)) || {value, count: 0};
    entry.count++;
    seen.set(JSON.stringify(value), entry);
  }
  return [...seen.values()].sort((a, b) => b.count - a.count).map(entry => entry.value);
}

/**
 * How many categories these make, or 0 if there are too many to colour.
 * @param {unknown[]} values
 */
export function countCategories(values) {
  const count = tally(values).length;
  return count <= CATEGORIES.length ? count : 0;
}

/**
 * Many numbers get a ramp. Otherwise the commonest values get a colour each.
 * @param {unknown[]} values undefined where a point has none
 * @returns {{colours: string[], legend: HTMLElement[]}}
 */
export function colourBy(values) {
  const distinct = tally(values);
  const numbers = distinct.map(numberOf);
  let colours, legend;
  if (distinct.length > CATEGORIES.length && numbers.every(Number.isFinite)) {
    const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
    colours = values.map(numberOf)
      .map(x => isNaN(x) ? OTHER : rampColour((x - low) / (high - low)));
    legend = [makeRamp(formatValue(low), formatValue(high))];
  } else {
    const named = distinct.slice(0, CATEGORIES.length)
      .sort((a, b) => textOf(a).localeCompare(textOf(b), "en", {numeric: true}));
    const keys = named.map(value => JSON.stringify(value));
    colours = values.map(value => CATEGORIES[keys.indexOf(JSON.stringify(value))] || OTHER);
    legend = named.map((value, at) => makeKey(CATEGORIES[at], textOf(value)));
  }
  const rest = distinct.length > legend.length && legend.length > 1 ? "other" : "none";
  return {colours, legend: colours.includes(OTHER) ? [...legend, makeKey(OTHER, rest)] : legend};
}
