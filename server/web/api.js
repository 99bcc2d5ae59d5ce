// Calls to the daemon. One that is refused for want of a key waits for the key, and goes again.
import {byId, say} from "./dom.js";
import {parseExactly} from "./json.js";

const KEY_ITEM = "akin-key";
const dialog = byId("key-dialog", HTMLDialogElement);
const keyField = byId("key", HTMLInputElement);
const forgetButton = byId("forget-key", HTMLButtonElement);

/** The daemon said no, and changed nothing. */
export class Refusal extends Error {}

/** @type {Promise<void> | null} shared by every call that is waiting */
let asking = null;

/** @param {boolean} wasWrong */
function askForKey(wasWrong) {
  asking = asking || new Promise(resolve => {
    const note = wasWrong ? "That key is wrong." : "This server needs a key.";
    say(byId("key-note", HTMLElement), note, wasWrong);
    dialog.onclose = () => {
      sessionStorage.setItem(KEY_ITEM, keyField.validity.valid ? keyField.value.trim() : "");
      keyField.value = "";
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

forgetButton.onclick = () => {
  sessionStorage.removeItem(KEY_ITEM);
  location.reload();
};

/**
 * @param {string} method
 * @param {string} path
 * @param {string | Blob} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<Response>}
 */
export async function send(method, path, body, headers) {
  const url = new URL(path, location.origin);
  if (url.origin !== location.origin) {
    throw new Error("expected a path on this server, such as /collections");
  }
  const key = sessionStorage.getItem(KEY_ITEM);
  const reply = await fetch(url, {method, body, headers: {...headers, ...key && {"api-key": key}}});
  if (reply.status !== 401) {
    forgetButton.hidden = !key;
    return reply;
  }
  if (key === sessionStorage.getItem(KEY_ITEM)) {
    await askForKey(Boolean(key));
  }
  return send(method, path, body, headers);
}

/**
 * Like send(), but a refusal is thrown with the daemon's message.
 * @param {string} method
 * @param {string} path
 * @param {string | Blob} [body]
 * @param {Record<string, string>} [headers]
 */
export async function call(method, path, body, headers) {
  const reply = await send(method, path, body, headers);
  if (!reply.ok) {
    const {error} = (await reply.json()).status;
    throw reply.headers.has("Akin-Outcome") ? new Error(error) : new Refusal(error);
  }
  return reply;
}

/**
 * Large integers are rounded, so this is not for ids or payloads.
 * @param {string} path
 */
export async function getJson(path) {
  return (await call("GET", path)).json();
}

/**
 * The result of a request. Its numbers keep their digits, in both directions.
 * @param {string} method
 * @param {string} path
 * @param {object} [body] a file, or what is to go as JSON
 * @param {Record<string, string>} [headers]
 */
export async function ask(method, path, body, headers) {
  const content = body instanceof Blob ? body : JSON.stringify(body);
  const reply = await call(method, path, content, headers);
  return parseExactly(await reply.text()).result;
}

/** @type {(kind: "collections" | "decoders", name: string) => string} */
export const pathOf = (kind, name) => `/${kind}/${encodeURIComponent(name)}`;

/** @type {typeof pathOf} the address of its page */
export const linkTo = (kind, name) => `#${pathOf(kind, name)}`;
