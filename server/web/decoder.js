// The page of one decoder: where the animal was, and where each electrode fires.
import {getJson, pathOf} from "./api.js";
import {makeRamp} from "./colours.js";
import {byId, make, Status} from "./dom.js";
import {prepareFigures} from "./fields.js";
import {formatCount, formatSeconds} from "./format.js";

/**
 * @typedef {object} Decoder
 * @property {number} n_position_samples
 * @property {number[]} n_features
 * @property {number[]} n_encoding_spikes
 * @property {number[]} dropped_spikes
 * @property {string[]} warnings
 */

/**
 * @typedef {object} Fields
 * @property {number[][]} position_bin_centers
 * @property {number[]} occupancy
 * @property {number[][]} rates in spikes a sample
 * @property {?number} sampling_interval
 */

const AT_A_TIME = 48;

const parts = byId("decoder-parts", HTMLElement);
const facts = byId("decoder-facts", HTMLElement);
const figures = byId("place-fields", HTMLElement);
const more = byId("more-fields", HTMLButtonElement);
const status = new Status("decoder-note");

/**
 * @param {Decoder} decoder
 * @param {Fields} fields
 */
function show(decoder, {position_bin_centers: centres, occupancy, rates, sampling_interval: step}) {
  const dimensions = centres[0].length;
  facts.textContent = [formatCount(rates.length, "electrode"),
    formatCount(decoder.n_encoding_spikes.reduce((sum, count) => sum + count, 0), "spike"),
    `${formatCount(centres.length, "bin")} in ${dimensions}-D`,
    formatCount(decoder.n_position_samples, "position sample") +
      (step ? `, ${formatSeconds(step)} apart` : "")].join(" · ");
  byId("decoder-warnings", HTMLElement).replaceChildren(
    ...decoder.warnings.map(warning => make("p", "alarm", warning)));
  byId("field-legend", HTMLElement).replaceChildren(
    dimensions > 1 ? makeRamp("0", "its peak") : "",
    dimensions > 2 ? "The maximum along the third dimension" : "");

  const makeFigure = prepareFigures(centres);
  /** @param {number} electrode */
  const makeField = electrode => {
    const kind = decoder.n_features[electrode] === 0 ? "Unit" : "Electrode";
    const dropped = decoder.dropped_spikes[electrode];
    const spikes = formatCount(decoder.n_encoding_spikes[electrode], "spike");
    const title = `${kind} ${electrode}: ${spikes}` +
      (dropped > 0 ? `, ${dropped.toLocaleString("en")} dropped` : "");
    return makeFigure(title, rates[electrode].map(rate => rate / (step || 1)),
      step ? " Hz" : " a sample");
  };
  const showMore = () => {
    const shown = figures.childElementCount;
    figures.append(...[...rates.keys()].slice(shown, shown + AT_A_TIME).map(makeField));
    more.hidden = figures.childElementCount === rates.length;
  };
  byId("occupancy", HTMLElement).replaceChildren(makeFigure("Density of positions", occupancy, ""));
  figures.replaceChildren();
  showMore();
  more.onclick = showMore;
  parts.hidden = false;
}

/** @param {string} name */
export function openDecoder(name) {
  const path = pathOf("decoders", name);
  parts.hidden = true;
  facts.textContent = "";
  status.follow(Promise.all([getJson(path), getJson(`${path}/fields`)]),
    ([decoder, fields]) => show(decoder.result, fields.result));
}
