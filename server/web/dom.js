// Finding and making elements. Text always goes in as text, never as markup.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function byId(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) {
    throw new Error(`the page has no ${kind.name} #${id}`);
  }
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function makeSvg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, String(value));
  }
  element.append(...children);
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {string} text
 * @param {boolean} isAlarm
 */
export function say(element, text, isAlarm = false) {
  element.textContent = text;
  element.classList.toggle("alarm", isAlarm);
  element.classList.toggle("quiet", !isAlarm);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** The line that says how one part's request is going. Only its latest request is shown. */
export class Status {
  /** @param {string} id */
  constructor(id) {
    this.note = byId(id, HTMLElement);
    this.latest = 0;
  }

  forget() {
    this.latest++;
    say(this.note, "");
  }

  /**
   * @template T
   * @param {Promise<T>} reply
   * @param {(reply: T) => void} show
   */
  async follow(reply, show, meanwhile = "Loading…") {
    const request = ++this.latest;
    say(this.note, meanwhile);
    try {
      const found = await reply;
      if (request === this.latest) {
        say(this.note, "");
        show(found);
      }
    } catch (error) {
      if (request === this.latest) {
        say(this.note, messageOf(error), true);
      }
    }
  }
}
