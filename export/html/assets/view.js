// Which part of the timeline is on screen, and where.

const axisHeight = 26;
const networkHeight = 40;
const gutter = 148;
const tallestRow = 34;
const readableRow = 15;
const rowsHeight = 480;

/** A stretch of an axis that can be zoomed and moved within its bounds. */
class Extent {
  /** @param {number} low @param {number} high @param {number} least the smallest size */
  constructor(low, high, least) {
    this.low = this.from = low;
    this.high = high;
    this.size = high - low;
    this.least = Math.min(least, this.size);
  }

  get to() { return this.from + this.size; }
  get whole() { return this.size >= this.high - this.low; }

  /** @param {number} from @param {number} size */
  show(from, size) {
    this.size = Math.min(Math.max(size, this.least), this.high - this.low);
    this.from = Math.min(Math.max(from, this.low), this.high - this.size);
  }

  /** @param {number} factor above 1 zooms in @param {number} anchor from 0 to 1, the point that stays */
  zoom(factor, anchor) {
    const size = Math.max(this.size / factor, this.least);
    this.show(this.from + (this.size - size) * anchor, size);
  }

  /** @param {number} middle @param {number} size */
  centre(middle, size) {
    this.show(middle - Math.max(size, this.least) / 2, size);
  }
}

/** @typedef {{row: number, top: number, height: number}} Strip a row as it is drawn */

class View {
  /** @param {Timeline} data @param {HTMLCanvasElement} canvas */
  constructor(data, canvas) {
    this.data = data;
    this.canvas = canvas;
    this.time = new Extent(data.from, Math.max(data.to, data.from + 1), 200);
    this.rows = new Extent(0, data.rows.length, Math.floor(rowsHeight / 24));
    /** @type {Call[][][]} by row, then thread */
    this.threads = data.rows.map(() => []);
    data.calls.forEach((call, i) => {
      const threads = this.threads[call.row];
      const before = data.calls[i - 1];
      if (before?.rank !== call.rank || before.thread !== call.thread) threads.push([]);
      threads[threads.length - 1].push(call);
    });
    this.folded = data.rows.some((row) => row.cells);
    // Among many thin rows the notable ones would be lost, so they are repeated above them.
    this.crowded = data.rows.length * readableRow > rowsHeight;
    this.pinned = this.crowded ? data.pinned : [];
    this.pinnedTop = axisHeight + (data.marks.length || data.rates.length ? networkHeight : 0);
    this.rowsTop = this.pinnedTop + (this.pinned.length && this.pinned.length * 24 + 14);
    this.height = this.rowsTop + Math.min(rowsHeight, data.rows.length * tallestRow);
    // A long hang of many ranks is one block of colour, so start with what led up to it.
    if (this.crowded && !data.marks.some(({ bad }) => bad)) this.time.show(data.from, 1.5 * (data.halt - data.from) || Infinity);
    /** @type {Call|undefined} */
    this.selected = undefined;
    this.showCritical = false;
    this.width = 1;
  }

  get rowHeight() { return (this.height - this.rowsTop) / this.rows.size; }

  /** Where rows are under two pixels high, one in so many is drawn. */
  get stride() { return Math.ceil(2 / this.rowHeight); }

  /** @param {number} time @returns {number} */
  x(time) { return gutter + ((time - this.time.from) / this.time.size) * this.width; }

  /** @param {number} x @returns {number} */
  timeAt(x) { return this.time.from + ((x - gutter) / this.width) * this.time.size; }

  /** @param {number} row @returns {number} */
  y(row) { return this.rowsTop + (row - this.rows.from) * this.rowHeight; }

  /** @returns {Strip[]} */
  pinnedStrips() {
    return this.pinned.map((row, i) => ({ row, top: this.pinnedTop + i * 24, height: 24 }));
  }

  /** @returns {Strip[]} */
  strips() {
    const strips = [];
    const end = Math.min(this.rows.to, this.data.rows.length);
    for (let row = Math.floor(this.rows.from / this.stride) * this.stride; row < end; row += this.stride) {
      const top = Math.round(this.y(row));
      strips.push({ row, top, height: Math.round(this.y(row + this.stride)) - top });
    }
    return strips;
  }

  /**
   * Yields the calls of one thread that overlap a span.
   * @param {Call[]} calls @param {number} from @param {number} to
   */
  *overlapping(calls, from, to) {
    for (let i = firstIndex(calls, (call) => call.start + call.length >= from); calls[i]?.start <= to; i++) {
      yield calls[i];
    }
  }
}
