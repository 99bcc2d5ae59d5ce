// A sample of a collection's points on a plane, coloured by a payload field.
import {ask, call} from "./api.js";
import {colourBy, countCategories} from "./colours.js";
import {byId, makeSvg, say, Status} from "./dom.js";
import {formatCount} from "./format.js";
import {fieldsOf, parseExactly, textOf} from "./json.js";
import {project} from "./pca.js";

/** @typedef {import("./points.js").View} View */
/** @typedef {{id: unknown, fields: Map<string, unknown>, dot: SVGElement}} Mark */

const MOST_POINTS = 2000;
const MOST_VALUES = 600000;
const MOST_IDS = 500000;
const [WIDTH, HEIGHT, MARGIN] = [600, 440, 10];

const plot = byId("projection", HTMLElement);
const field = byId("colour-field", HTMLSelectElement);
const legend = byId("colour-legend", HTMLElement);
const status = new Status("projection-note");

/** @type {Mark[]} */
let marks = [];

/**
 * Ids spread over the whole collection, since the first ones are often all of one class.
 * @param {View} view
 */
async function sampleIds(view) {
  const filter = {must: [{has_vector: view.using}, ...view.filter ? [view.filter] : []]};
  const body = {filter, limit: MOST_IDS, with_payload: false};
  /** @type {{points: {id: unknown}[], next_page_offset: unknown}} */
  const {points, next_page_offset: next} = await ask("POST", `${view.path}/points/scroll`, body);
  const count = Math.min(points.length, MOST_POINTS, Math.ceil(MOST_VALUES / view.size) + 100);
  // One from each stretch, at a place that varies, in case the classes take turns.
  const edge = (/** @type {number} */ at) => Math.floor(at * points.length / count);
  const ids = Array.from({length: count}, (_, at) =>
    points[edge(at) + Math.floor(Math.abs(1e4 * Math.sin(at))) % (edge(at + 1) - edge(at))].id);
  const whole = `${next === null ? "" : "the first "}${formatCount(points.length, "point")}`;
  return {ids, scope: count < points.length ? `${count.toLocaleString("en")} of ${whole}` : whole};
}

/** @param {View} view */
async function sample(view) {
  const {ids, scope} = await sampleIds(view);
  const body = JSON.stringify({ids, with_payload: true, with_vector: [view.using]});
  const text = await (await call("POST", `${view.path}/points`, body)).text();
  /** @type {{id: unknown, payload: ?object}[]} */
  const points = parseExactly(text).result;
  /** @type {{vector: number[] | Record<string, number[]>}[]} */
  const plain = JSON.parse(text).result;
  const vectors = plain.map(({vector}) => Array.isArray(vector) ? vector : vector[view.using]);
  return {points, vectors, scope};
}

/**
 * With one scale for both axes, so that distances can be compared.
 * @param {number[][]} axes
 */
function fit(axes) {
  const ranges = axes.map(axis => [Math.min(...axis), Math.max(...axis)]);
  const room = [WIDTH, HEIGHT];
  const unit = Math.max(...ranges.map(([low, high], at) => (high - low) / (room[at] - 2 * MARGIN)));
  return axes.map((axis, at) =>
    axis.map(x => room[at] / 2 + (x - (ranges[at][0] + ranges[at][1]) / 2) / (unit || 1)));
}

/** @param {string} key */
const valuesAt = key => marks.map(mark => mark.fields.get(key));

function colour() {
  const values = valuesAt(field.value);
  const chosen = field.value ? colourBy(values) : {colours: [], legend: []};
  legend.replaceChildren(...chosen.legend);
  marks.forEach(({id, dot}, at) => {
    const value = values[at] === undefined ? "" : `: ${textOf(values[at])}`;
    dot.setAttribute("fill", chosen.colours[at] || "currentColor");
    dot.replaceChildren(makeSvg("title", {}, textOf(id) + value));
  });
}

/** Keeps the field that was chosen, or else takes the one with the most categories. */
function offerFields() {
  const keys = [...new Set(marks.flatMap(mark => [...mark.fields.keys()]))].slice(0, 200);
  const counts = keys.map(key => countCategories(valuesAt(key)));
  const key = keys.includes(field.value) ? field.value : keys[counts.indexOf(Math.max(...counts))];
  field.replaceChildren(new Option("nothing", ""), ...keys.map(name => new Option(name, name)));
  field.value = key || "";
}

export function clearProjection() {
  status.forget();
  marks = [];
  plot.replaceChildren();
  legend.replaceChildren();
}

/**
 * @param {View} view
 * @param {(id: unknown) => void} onPick
 */
export function showProjection(view, onPick) {
  clearProjection();
  return status.follow(sample(view), ({points, vectors, scope}) => {
    if (points.length === 0) {
      return say(status.note, "No points to draw.");
    }
    const {axes, share} = project(vectors, view.distance === "Leaf");
    const [xs, ys] = fit(axes);
    marks = points.map(({id, payload}, at) => {
      const dot = makeSvg("circle", {cx: xs[at], cy: ys[at], r: points.length > 300 ? 3 : 5});
      dot.onclick = () => onPick(id);
      return {id, fields: fieldsOf(payload), dot};
    });
    const frame = {viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Projection"};
    plot.replaceChildren(makeSvg("svg", frame, ...marks.map(mark => mark.dot)));
    offerFields();
    colour();
    say(status.note, `${scope}, along two principal components, which hold ` +
      `${Math.round(100 * share)}% of the variance. Click one for similar points.`);
  });
}

/**
 * Fades all but a point and those like it; with no ids, none.
 * @param {unknown[]} ids
 */
export function highlight(ids) {
  const wanted = ids.map(textOf);
  plot.classList.toggle("faded", ids.length > 0);
  for (const {id, dot} of marks) {
    const rank = wanted.indexOf(textOf(id));
    dot.setAttribute("class", rank < 0 ? "" : rank === 0 ? "picked near" : "near");
    if (rank >= 0 && dot.parentNode) {
      dot.parentNode.append(dot);
    }
  }
}

field.onchange = colour;
