// The chord finder. The daemon reads the words and draws the boxes.
import {call, getJson} from "./api.js";
import {byId, make, messageOf, say} from "./dom.js";

/** @typedef {{diagram?: unknown, names?: unknown, difficulty?: unknown}} Voicing may be edited */
/**
 * @typedef {object} Parsed
 * @property {string} [chord]
 * @property {string[]} [chords] of a progression
 * @property {string} [like]
 * @property {string} [style]
 * @property {object} filters
 * @property {string[]} ignored
 */
/** @typedef {{parsed: Parsed, voicings: Voicing[], movement?: number}} Answer */

const SHOWN = 8;

const form = byId("chord-form", HTMLFormElement);
const sets = byId("chord-set", HTMLSelectElement);
const words = byId("chord-words", HTMLInputElement);
const note = byId("chord-note", HTMLElement);
const results = byId("voicings", HTMLElement);
const makeGuitar = byId("make-guitar", HTMLButtonElement);
const jazz = addOption("chord-jazz", "Jazz");
const leftHanded = addOption("chord-left-handed", "Left-handed");

let latestSearch = 0;
/** @type {string | null} */
let knownCollections = null;

/**
 * @param {string} id
 * @param {string} label
 */
function addOption(id, label) {
  const box = Object.assign(make("input", ""), {id, type: "checkbox", onchange: find});
  form.querySelector("button")?.before(make("label", "chord-option", box, label));
  return box;
}

/** @param {string} route */
function pathOf(route) {
  return `/voicings/${encodeURIComponent(sets.value)}/${route}`;
}

/**
 * @param {Voicing} voicing
 * @param {string} [chord]
 */
async function makeCard(voicing, chord) {
  const diagram = String(voicing.diagram);
  const options = {diagram, left_handed: String(leftHanded.checked), ...(chord ? {chord} : {})};
  const reply = await call("GET", `${pathOf("diagram.svg")}?${new URLSearchParams(options)}`);
  const box = new DOMParser().parseFromString(await reply.text(), "image/svg+xml").documentElement;
  const card = make("button", "voicing", box, make("span", "", diagram),
    make("span", "quiet", `difficulty ${voicing.difficulty}`));
  card.title = Array.isArray(voicing.names) ? voicing.names.join(", ") : "";
  card.onclick = () => {
    words.value = `like ${diagram}`;
    jazz.checked = false;
    find();
  };
  return card;
}

/**
 * @param {Answer} answer
 * @param {number} count
 */
function explain({parsed, movement}, count) {
  const chords = parsed.chords?.join(" ") ?? parsed.chord;
  const subject = chords ? `of ${chords}` : `like ${parsed.like}`;
  const style = parsed.style === "jazz" ? " in jazz style" : "";
  const filters = Object.entries(parsed.filters).map(([name, value]) => `, ${name}=${value}`);
  const moved = parsed.chords ? ` Semitones moved: ${movement}.` : "";
  const ignored = parsed.ignored.length > 0 ? ` Ignored: ${parsed.ignored.join(" ")}.` : "";
  const query = `${subject}${style}${filters.join("")}.${moved}${ignored}`;
  return count > 0 ? `Voicings ${query} Click one for similar shapes.` : `No voicings ${query}`;
}

async function find() {
  const search = ++latestSearch;
  try {
    // A POST, since in a URL a space may be a lost +.
    const style = jazz.checked ? "jazz" : undefined;
    const body = JSON.stringify({q: words.value, style, limit: SHOWN});
    /** @type {{result: Answer}} */
    const {result} = await (await call("POST", pathOf("search"), body)).json();
    const {chord, chords} = result.parsed;
    // A point that a user added may have no diagram to draw.
    const drawn = await Promise.allSettled(
      result.voicings.map((voicing, at) => makeCard(voicing, chords ? chords[at] : chord)));
    const cards = drawn.flatMap(card => card.status === "fulfilled" ? [card.value] : []);
    if (search === latestSearch) {
      results.replaceChildren(...cards);
      results.classList.toggle("progression", Boolean(chords));
      say(note, explain(result, cards.length));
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

document.head.append(
  Object.assign(make("link", ""), {rel: "stylesheet", href: "/dashboard/chords.css"}));
words.placeholder = "Am7, x32010, Dm7 G7 Cmaj7, or: drop 2 Dm7 above fret 5";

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
