// A line chart of the last two minutes.
import {make} from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const WINDOW_SECONDS = 120;

/** @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find(step => step * power >= value) || 10);
}

export class Chart {
  /**
   * @param {string} title
   * @param {Record<string, string>} lines the colour of each, by name
   * @param {(value: number) => string} format
   */
  constructor(title, lines, format) {
    this.format = format;
    /** @type {{time: number, values: number[]}[]} */
    this.samples = [];
    this.top = make("span", "");
    this.lines = Object.entries(lines).map(([name, colour]) => {
      const path = document.createElementNS(SVG, "path");
      path.classList.add(colour);
      return {name, path, label: make("span", colour, name)};
    });
    const plot = document.createElementNS(SVG, "svg");
    plot.setAttribute("viewBox", `${-WINDOW_SECONDS} -2 ${WINDOW_SECONDS} 104`);
    plot.setAttribute("preserveAspectRatio", "none");
    plot.setAttribute("aria-hidden", "true");
    plot.append(...this.lines.map(line => line.path).reverse());
    this.element = make("section", "chart", make("h2", "", title),
      make("div", "scale quiet", this.top, make("span", "", "last 2 min")), plot,
      make("div", "legend", ...this.lines.map(line => line.label)));
  }

  /** @param {number[]} values one for each line; NaN leaves a gap */
  add(values) {
    const now = performance.now() / 1000;
    this.samples = this.samples.filter(sample => sample.time > now - WINDOW_SECONDS);
    this.samples.push({time: now, values});
    const seen = this.samples.flatMap(sample => sample.values).filter(value => value > 0);
    const top = seen.length > 0 ? roundUp(Math.max(...seen)) : 1;
    this.top.textContent = this.format(top);
    this.lines.forEach(({name, path, label}, line) => {
      label.textContent = `${name} ${isNaN(values[line]) ? "–" : this.format(values[line])}`;
      const steps = this.samples.map((sample, at) => {
        const place = `${(sample.time - now).toFixed(2)} ${100 - 100 * sample.values[line] / top}`;
        const isJoined = at > 0 && !isNaN(this.samples[at - 1].values[line]);
        return isNaN(sample.values[line]) ? "" : isJoined ? `L${place}` : `M${place}h0`;
      });
      path.setAttribute("d", steps.join(""));
    });
  }
}
