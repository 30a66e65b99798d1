// Numbers as text, and text as elements. Names from the traced program are only ever text nodes.

/** @type {[number, string][]} */
const timeUnits = [[3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

/** @param {number} n @returns {string} */
function formatCount(n) {
  return n.toLocaleString("en-US");
}

/** @param {number} ns @returns {string} */
function formatDuration(ns) {
  const [size, unit] = timeUnits.find(([size]) => ns >= (size > 1e9 ? 3 * size : size)) ?? [1, "ns"];
  return `${Number((ns / size).toPrecision(3))} ${unit}`;
}

/**
 * Formats a moment with as many digits as tell it from one that is `step` away.
 * @param {number} ns @param {number} step @returns {string}
 */
function formatMoment(ns, step) {
  const digits = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(step))));
  return `${(ns / 1e9).toFixed(digits)} s`;
}

/** @param {number} bytes @returns {string} */
function formatBytes(bytes) {
  const power = Math.min(6, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power];
  return `${Number((bytes / 1024 ** power).toPrecision(power ? 3 : 4))} ${unit}`;
}

/** @param {ParentNode} parent @param {string} selector @returns {HTMLElement} */
function part(parent, selector) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

/** @param {string} tag @param {...(string|Node)} children @returns {HTMLElement} */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @typedef {{title: string, facts: [string, string][]}} Card */

/** @param {HTMLElement} holder @param {Card} card */
function showCard(holder, card) {
  const facts = card.facts.map(([name, value]) => element("div", element("dt", name), element("dd", value)));
  holder.replaceChildren(element("strong", card.title), element("dl", ...facts));
  holder.hidden = false;
}

/**
 * Shows a card beside the pointer, or hides it.
 * @param {MouseEvent} event @param {Card} [card]
 */
function showTip(event, card) {
  const tip = part(document, "#tip");
  tip.hidden = true;
  if (!card) return;
  showCard(tip, card);
  const fits = event.clientX + tip.offsetWidth + 32 < innerWidth;
  tip.style.left = `${Math.max(0, fits ? event.clientX + 16 : event.clientX - tip.offsetWidth - 16)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}
