// JSON whose numbers keep their digits. JSON.parse alone rounds ids and payloads past 2^53.

/** @typedef {{rawJSON: (text: string) => unknown, isRawJSON: (value: unknown) => boolean}} Raw */
const raw = /** @type {Raw} */ (/** @type {unknown} */ (JSON));

/**
 * A number that would not print as it was written becomes an object, which JSON.stringify writes
 * back digit for digit.
 * @param {string} text
 */
export function parseExactly(text) {
  if (!raw.rawJSON) {
    throw new Error("This page needs a newer browser, which can read 64-bit ids.");
  }
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const keepDigits = (_, value, context) =>
    typeof value === "number" && context && String(value) !== context.source
      ? raw.rawJSON(context.source) : value;
  return JSON.parse(text, keepDigits);
}

/**
 * A string as it is, and anything else as JSON.
 * @param {unknown} value
 */
export function textOf(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/**
 * NaN for what is not a number.
 * @param {unknown} value
 */
export function numberOf(value) {
  return typeof value === "number" ? value : raw.isRawJSON(value) ? Number(textOf(value)) : NaN;
}

/**
 * A payload's values by the keys that a filter would use, such as `metadata.year`.
 * @param {object | null} payload
 * @returns {Map<string, unknown>}
 */
export function fieldsOf(payload, prefix = "") {
  return new Map(Object.entries(payload || {}).flatMap(([name, value]) => {
    const key = prefix + (/^[\p{L}\p{N}_-]+$/u.test(name) ? name : `"${name}"`);
    const isNested = value && typeof value === "object" && !Array.isArray(value) &&
      !raw.isRawJSON(value) && Object.keys(value).length > 0;
    return isNested ? [...fieldsOf(value, `${key}.`)] : [[key, value]];
  }));
}
