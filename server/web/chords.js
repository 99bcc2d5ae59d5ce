// The chord finder. The daemon reads the words and draws the boxes.
import {call, getJson} from "./api.js";
import {byId, make, messageOf, say} from "./dom.js";

/** @typedef {{diagram?: unknown, names?: unknown, difficulty?: unknown}} Voicing may be edited */
/** @typedef {{chord?: string, like?: string, filters: object, ignored: string[]}} Parsed */

const SHOWN = 8;

const form = byId("chord-form", HTMLFormElement);
const sets = byId("chord-set", HTMLSelectElement);
const words = byId("chord-words", HTMLInputElement);
const note = byId("chord-note", HTMLElement);
const results = byId("voicings", HTMLElement);
const makeGuitar = byId("make-guitar", HTMLButtonElement);

let latestSearch = 0;
/** @type {string | null} */
let knownCollections = null;

/**
 * @param {string} route
 * @param {Record<string, string>} parameters
 */
function pathOf(route, parameters) {
  return `/voicings/${encodeURIComponent(sets.value)}/${route}?${new URLSearchParams(parameters)}`;
}

/**
 * @param {Voicing} voicing
 * @param {string} [chord]
 */
async function makeCard(voicing, chord) {
  const diagram = String(voicing.diagram);
  const reply = await call("GET", pathOf("diagram.svg", chord ? {diagram, chord} : {diagram}));
  const box = new DOMParser().parseFromString(await reply.text(), "image/svg+xml").documentElement;
  const card = make("button", "voicing", box, make("span", "", diagram),
    make("span", "quiet", `difficulty ${voicing.difficulty}`));
  card.title = Array.isArray(voicing.names) ? voicing.names.join(", ") : "";
  card.onclick = () => {
    words.value = `like ${diagram}`;
    find();
  };
  return card;
}

/**
 * @param {Parsed} parsed
 * @param {number} count
 */
function explain(parsed, count) {
  const subject = parsed.chord ? `of ${parsed.chord}` : `like ${parsed.like}`;
  const filters = Object.entries(parsed.filters).map(([name, value]) => `, ${name}=${value}`);
  const ignored = parsed.ignored.length > 0 ? ` Not understood: ${parsed.ignored.join(" ")}.` : "";
  const query = `${subject}${filters.join("")}.${ignored}`;
  return count > 0 ? `Voicings ${query} Click one for similar shapes.` : `No voicings ${query}`;
}

async function find() {
  const search = ++latestSearch;
  try {
    /** @type {{result: {parsed: Parsed, voicings: Voicing[]}}} */
    const {result} = await getJson(pathOf("search", {q: words.value, limit: String(SHOWN)}));
    // A point that a user added may have no diagram to draw.
    const drawn = await Promise.allSettled(
      result.voicings.map(voicing => makeCard(voicing, result.parsed.chord)));
    const cards = drawn.flatMap(card => card.status === "fulfilled" ? [card.value] : []);
    if (search === latestSearch) {
      results.replaceChildren(...cards);
      say(note, explain(result.parsed, cards.length));
    }
  } catch (error) {
    if (search === latestSearch) {
      results.replaceChildren();
      say(note, messageOf(error), true);
    }
  }
}

/**
 * Looks for voicing sets whenever the collections change.
 * @param {string[]} collections
 */
export async function offerSets(collections) {
  if (collections.join("/") === knownCollections) {
    return;
  }
  knownCollections = collections.join("/");
  /** @type {{result: {sets: {name: string}[]}}} */
  const {result} = await getJson("/voicings").catch(error => {
    knownCollections = null;
    throw error;
  });
  const names = result.sets.map(set => set.name);
  const before = sets.value;
  sets.replaceChildren(...names.map(name => new Option(name, name)));
  sets.value = [before, "guitar"].find(name => names.includes(name)) || names[0];
  form.hidden = names.length === 0;
  makeGuitar.hidden = !form.hidden;
  if (form.hidden) {
    results.replaceChildren();
    say(note, "There is no voicing set yet.");
  } else if (sets.value !== before) {
    find();
  }
}

form.addEventListener("submit", event => {
  event.preventDefault();
  find();
});

sets.addEventListener("change", find);

makeGuitar.addEventListener("click", () => {
  makeGuitar.disabled = true;
  say(note, "Generating every shape…");
  call("PUT", "/voicings/guitar", '{"instrument": "guitar"}')
    .catch(error => say(note, messageOf(error), true))
    .finally(() => (makeGuitar.disabled = false));
});
