// The query console. Bodies and replies stay text throughout, so 64-bit ids keep their digits.
import {send} from "./api.js";
import {byId, messageOf, say} from "./dom.js";
import {formatBytes, formatSeconds, indentJson} from "./format.js";

const SHOWN_BYTES = 200000;

const form = byId("console-form", HTMLFormElement);
const method = byId("console-method", HTMLSelectElement);
const path = byId("console-path", HTMLInputElement);
const body = byId("console-body", HTMLTextAreaElement);
const status = byId("console-status", HTMLElement);
const output = byId("console-reply", HTMLElement);

let latestRequest = 0;

/**
 * @param {Blob} content
 * @param {string} type
 */
async function present(content, type) {
  if (!/json|text|xml/.test(type)) {
    return `(${type})`;
  }
  const text = await content.slice(0, SHOWN_BYTES).text();
  const ending = content.size > SHOWN_BYTES ? "\n… (the rest is not shown)" : "";
  return (type.startsWith("application/json") ? indentJson(text) : text) + ending;
}

async function run() {
  const request = ++latestRequest;
  const start = performance.now();
  say(status, "Waiting…");
  output.textContent = "";
  try {
    const text = method.value === "GET" ? undefined : body.value;
    const reply = await send(method.value, path.value, text);
    const content = await reply.blob();
    const facts = [`${reply.status} ${reply.statusText}`, formatBytes(content.size),
      formatSeconds((performance.now() - start) / 1000), reply.headers.get("Akin-Backend")];
    const shown = await present(content, reply.headers.get("Content-Type") || "");
    if (request === latestRequest) {
      say(status, facts.filter(Boolean).join(" · "), !reply.ok);
      output.textContent = shown;
    }
  } catch (error) {
    if (request === latestRequest) {
      say(status, messageOf(error), true);
    }
  }
}

form.addEventListener("submit", event => {
  event.preventDefault();
  run();
});

body.addEventListener("keydown", event => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    run();
  }
});
