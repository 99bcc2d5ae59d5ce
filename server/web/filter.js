// A line such as `label = cat and year >= 1960`, as the filter that the daemon takes.
import {numberOf, parseExactly} from "./json.js";

const CONDITION =
  /^((?:"[^"]*"|[^"=!<>~])+?)\s*(!=|<=|>=|[=<>~])\s*("(?:[^"\\]|\\.)*"|[^\s"=<>].*?)(\s+and\s+|$)/i;
const BOUNDS = new Map([["<", "lt"], ["<=", "lte"], [">", "gt"], [">=", "gte"]]);

/**
 * @param {string} key
 * @param {string} operator
 * @param {string} text
 * @returns {object}
 */
function makeCondition(key, operator, text) {
  const isJson = /^(".*"|true|false|-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?)$/.test(text);
  const value = isJson ? parseExactly(text) : text;
  const bound = BOUNDS.get(operator);
  if (bound) {
    return {key, range: {[bound]: value}};
  }
  if (operator === "~") {
    return {key, match: {text: typeof value === "string" ? value : text}};
  }
  // A match would tell 1 from 1.0, and takes no fractions.
  const equal = isNaN(numberOf(value))
    ? {key, match: {value}} : {key, range: {gte: value, lte: value}};
  return operator === "=" ? equal : {must_not: equal};
}

/**
 * @param {string} line conditions, or a filter in JSON
 * @returns {object | undefined}
 */
export function parseFilter(line) {
  let rest = line.trim();
  if (rest.startsWith("{")) {
    return parseExactly(rest);
  }
  const must = [];
  while (rest) {
    const found = CONDITION.exec(rest);
    if (!found) {
      throw new Error(`Expected a field, one of = != < <= > >= ~, and a value, but got: ${rest}`);
    }
    must.push(makeCondition(found[1], found[2], found[3]));
    rest = rest.slice(found[0].length);
  }
  return must.length > 0 ? {must} : undefined;
}
