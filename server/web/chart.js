// A line chart of the last two minutes.
import {make, makeSvg} from "./dom.js";

const LEAST_SECONDS = 20;
const WINDOW_SECONDS = 120;

/**
 * @param {number} value
 * @param {number} base 10, or 2 for bytes
 */
function roundUp(value, base) {
  const power = base ** Math.floor(Math.log(value) / Math.log(base));
  return power * ([1, 2, 5].find(step => step * power >= value) || 10);
}

export class Chart {
  /**
   * @param {string} title
   * @param {Record<string, string>} lines the colour of each, by name
   * @param {(value: number) => string} format
   * @param {number} base in which the top of the scale is round
   */
  constructor(title, lines, format, base = 10) {
    this.format = format;
    this.base = base;
    /** @type {{time: number, values: number[]}[]} */
    this.samples = [];
    this.top = make("span", "");
    this.period = make("span", "");
    this.lines = Object.entries(lines).map(([name, colour]) => {
      const path = makeSvg("path", {class: colour});
      return {name, path, label: make("span", colour, name)};
    });
    const plot = makeSvg("svg",
      {viewBox: "-100 -2 100 104", preserveAspectRatio: "none", "aria-hidden": "true"},
      ...this.lines.map(line => line.path).reverse());
    this.element = make("section", "chart", make("h2", "", title),
      make("div", "scale quiet", this.top, this.period), plot,
      make("div", "legend", ...this.lines.map(line => line.label)));
  }

  /** @param {number[]} values one for each line; NaN leaves a gap */
  add(values) {
    const now = performance.now() / 1000;
    this.samples = this.samples.filter(sample => sample.time > now - WINDOW_SECONDS);
    this.samples.push({time: now, values});
    const seen = this.samples.flatMap(sample => sample.values).filter(value => value > 0);
    const top = seen.length > 0 ? roundUp(Math.max(...seen), this.base) : 1;
    const period = Math.max(now - this.samples[0].time, LEAST_SECONDS);
    this.top.textContent = this.format(top);
    this.period.textContent = `last ${Math.ceil(period)} s`;
    this.lines.forEach(({name, path, label}, line) => {
      label.textContent = `${name} ${isNaN(values[line]) ? "–" : this.format(values[line])}`;
      const steps = this.samples.map((sample, at) => {
        const place = [(sample.time - now) / period, 1 - sample.values[line] / top]
          .map(share => (100 * share).toFixed(2)).join(" ");
        const isJoined = at > 0 && !isNaN(this.samples[at - 1].values[line]);
        return isNaN(sample.values[line]) ? "" : isJoined ? `L${place}` : `M${place}h0`;
      });
      path.setAttribute("d", steps.join(""));
    });
  }
}
