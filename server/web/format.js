// Numbers and JSON, made readable.

/** @param {number} value */
export function formatNumber(value) {
  const digits = value >= 100 ? {maximumFractionDigits: 0} : {maximumSignificantDigits: 2};
  return value.toLocaleString("en", digits);
}

/**
 * A value from the user's data: whole numbers in full, and others to four digits.
 * @param {number} value
 */
export function formatValue(value) {
  if (Math.abs(value) >= 1000 && Math.abs(value) < 1e15) {
    return value.toFixed(0);
  }
  const rounded = Number(value.toPrecision(4));
  return value !== 0 && Math.abs(value) < 1e-4 ? rounded.toExponential() : String(rounded);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${formatNumber(bytes / 1024 ** power)} ${units[power]}`;
}

/** @param {number} seconds */
export function formatSeconds(seconds) {
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [size, unit] = units.find(([least]) => seconds >= least) || [0.001, "ms"];
  return `${formatNumber(seconds / size)} ${unit}`;
}

/**
 * Indents JSON without parsing it, since JSON.parse rounds integers past 2^53. An array of plain
 * values stays on one line.
 * @param {string} text
 */
export function indentJson(text) {
  const tokens = text.match(/"(?:[^"\\]|\\.)*"|[{}[\],:]|[^\s{}[\],:"]+/g) || [];
  /** @type {boolean[]} whether each open container takes several lines */
  const open = [];
  const newLine = () => "\n" + "  ".repeat(open.length);
  return tokens.map((token, at) => {
    if (token === "{" || token === "[") {
      const next = tokens[at + 1];
      const isTall = token === "{" ? next !== "}" : next === "{" || next === "[";
      open.push(isTall);
      return isTall ? token + newLine() : token;
    }
    if (token === "}" || token === "]") {
      return open.pop() ? newLine() + token : token;
    }
    if (token === ",") {
      return open[open.length - 1] ? token + newLine() : ", ";
    }
    return token === ":" ? ": " : token;
  }).join("");
}
