// Draws the timeline.

const mostArrows = 300;
const [narrowestShade, widestShade] = [4, 40]; // pixels

class Drawing {
  /** @param {View} view */
  constructor(view) {
    view.width = Math.max(1, view.canvas.clientWidth - gutter);
    this.view = view;
    this.palette = readPalette();
    this.pen = freshPen(view.canvas, view.height);
    this.pen.font = this.palette.font;
    /** @type {Call[]} the receives on screen */
    this.receives = [];
  }

  all() {
    const { view } = this;
    this.axis();
    if (view.pinnedTop > axisHeight) this.network();
    const pinned = view.pinnedStrips();
    const strips = view.strips();
    this.clipped(0, view.pinnedTop, () => this.labels(pinned));
    this.clipped(gutter, view.pinnedTop, () => pinned.forEach((strip) => this.strip(strip)));
    this.receives = [];
    this.clipped(0, view.rowsTop, () => this.labels(strips));
    this.clipped(gutter, view.rowsTop, () => {
      strips.forEach((strip) => this.strip(strip));
      this.arrows();
    });
  }

  /** @param {number} left @param {number} top @param {() => void} draw */
  clipped(left, top, draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(left, top, gutter + this.view.width, this.view.height);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  /** @param {string} colour @param {number} alpha @param {[number, number, number, number]} box */
  fill(colour, alpha, ...box) {
    this.pen.fillStyle = colour;
    this.pen.globalAlpha = alpha;
    this.pen.fillRect(...box);
    this.pen.globalAlpha = 1;
  }

  /** @param {string} text @param {string} colour @param {number} x @param {number} y @param {number} room */
  write(text, colour, x, y, room) {
    const fits = Math.floor((text.length * room) / this.pen.measureText(text).width);
    if (fits < Math.min(6, text.length)) return;
    this.pen.fillStyle = colour;
    this.pen.fillText(fits < text.length ? `${text.slice(0, fits - 2)}…` : text, x, y);
  }

  /**
   * The left edge and width of a span, cut to the screen.
   * @param {number} from @param {number} to
   */
  place(from, to) {
    const left = Math.max(this.view.x(from), gutter - 2);
    return [left, Math.max(0, Math.min(this.view.x(to), gutter + this.view.width + 2) - left)];
  }

  axis() {
    const { view, palette } = this;
    const least = (view.time.size * 110) / view.width;
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = Math.max(1, decade * ([1, 2, 5].find((n) => n * decade >= least) ?? 10));
    for (let tick = Math.ceil(view.time.from / step); tick * step < view.time.to; tick++) {
      const x = Math.round(view.x(tick * step));
      const label = formatMoment(tick * step, step);
      this.fill(palette.line, 1, x, 4, 1, view.height);
      if (x + this.pen.measureText(label).width + 5 < gutter + view.width) this.write(label, palette.faint, x + 5, 11, 200);
    }
    this.write(`${formatDuration(view.time.size)} shown`, palette.faint, 0, 11, gutter - 8);
  }

  network() {
    const { view, palette } = this;
    const bottom = view.pinnedTop - 6;
    const peak = view.data.rates.reduce((most, { rate }) => Math.max(most, rate), 0);
    this.write("network", palette.ink, 0, axisHeight + 9, gutter - 8);
    if (peak) this.write(`peak ${formatBytes(peak)}/s`, palette.faint, 0, axisHeight + 24, gutter - 8);
    this.clipped(gutter, axisHeight, () => {
      this.fill(palette.line, 1, gutter, bottom, view.width, 1);
      for (const { from, to, rate } of view.data.rates) {
        const [left, width] = this.place(from, to);
        const height = (rate / peak) * (networkHeight - 10);
        this.fill(palette.accent, 0.3, left, bottom - height, width, height);
      }
      for (const mark of view.data.marks) {
        const x = view.x(mark.at);
        this.pen.fillStyle = mark.bad ? palette.bad : palette.faint;
        this.pen.fill(new Path2D(`M${x} ${bottom - (mark.bad ? 24 : 11)}l4 5l-4 5l-4 -5z`));
      }
      const faults = view.data.marks.filter(({ bad }) => bad);
      faults.forEach(({ at, title }, i) => {
        const next = Math.min(view.x(faults[i + 1]?.at ?? Infinity), gutter + view.width);
        this.write(title, palette.bad, view.x(at) + 8, bottom - 19, next - view.x(at) - 14);
      });
    });
  }

  /** @param {Strip[]} strips */
  labels(strips) {
    let free = -Infinity;
    for (const { row, top, height } of strips) {
      const { label, host, culprit } = this.view.data.rows[row];
      if (top < free) continue;
      free = top + (height < readableRow - 1 ? 40 : 0);
      const y = top + Math.max(height, readableRow) / 2;
      this.pen.font = `${culprit ? "bold " : ""}${this.palette.font}`;
      this.write(label, culprit ? this.palette.bad : this.palette.ink, 0, y, gutter - 8);
      const used = this.pen.measureText(label).width + 6;
      this.pen.font = this.palette.font;
      this.write(host, this.palette.faint, used, y, gutter - 8 - used);
    }
  }

  /** @param {Strip} strip */
  strip(strip) {
    const { view, palette } = this;
    const row = view.data.rows[strip.row];
    const margin = Math.floor(strip.height / 8);
    const top = strip.top + margin;
    const height = strip.height - (margin ? 2 * margin : Number(strip.height > 4));
    /** @param {string} colour @param {number} alpha @param {number} from @param {number} to */
    const band = (colour, alpha, from, to) => {
      const [left, width] = this.place(from, to);
      if (width) this.fill(colour, alpha, left, top, width, height);
    };
    band(palette.well, 1, row.start, row.end);
    for (const [from, to] of row.gaps ?? []) this.gap(from, to, top, height);
    if (row.cells) this.cells(row.cells, top, height);
    if (row.outside && height >= 11) {
      const [left, width] = this.place(row.outside.since, row.end);
      this.write(row.outside.doing, row.culprit ? palette.bad : palette.faint, left + 6, top + height / 2 + 0.5, width - 10);
    }
    const threads = view.threads[strip.row];
    // Among folded calls the shade stands for time, which a floor under short calls would falsify.
    const faintest = view.folded && view.x(view.time.from + view.data.cellWidth) - gutter < widestShade ? 0 : 0.3;
    threads.forEach((calls, i) => this.calls(calls, top + (i * height) / threads.length, height / threads.length, faintest));
    for (const [from, to] of (view.showCritical && row.critical) || []) {
      const [left, width] = this.place(from, to);
      this.fill(palette.warning, 1, left, top + height - 2, width, 4);
    }
    if (!row.ending) return;
    const end = view.x(row.end);
    this.fill(palette.ink, 1, end - 2, strip.top, 2, strip.height);
    if (height >= 11) this.write(row.ending, row.culprit ? palette.bad : palette.faint, end + 6, top + height / 2 + 0.5, gutter + view.width - end - 10);
  }

  /**
   * Shades the folded calls on screen. Narrow cells are averaged, so the work is bounded by the width.
   * @param {number[]} cells @param {number} top @param {number} height
   */
  cells(cells, top, height) {
    const { time, width, data: { cellFrom, cellWidth } } = this.view;
    const group = Math.ceil((narrowestShade * time.size) / width / cellWidth);
    const end = Math.min(cells.length / 3, Math.ceil((time.to - cellFrom) / cellWidth));
    for (let first = Math.max(0, Math.floor((time.from - cellFrom) / cellWidth / group) * group); first < end; first += group) {
      const last = Math.min(first + group, cells.length / 3);
      let [calls, percent, busiest] = [0, 0, first];
      for (let i = first; i < last; i++) {
        calls += cells[3 * i];
        percent += cells[3 * i + 1] / (last - first);
        if (cells[3 * i + 1] > cells[3 * busiest + 1]) busiest = i;
      }
      if (!calls && !percent) continue;
      const [left, size] = this.place(cellFrom + first * cellWidth, cellFrom + last * cellWidth);
      const colour = this.palette.categories[cells[3 * busiest + 2]];
      this.fill(colour, 0.04 + (0.9 * percent) / 100, Math.round(left), top, Math.round(left + size) - Math.round(left), height);
    }
  }

  /** @param {number} from @param {number} to @param {number} top @param {number} height */
  gap(from, to, top, height) {
    const [left, width] = this.place(from, to);
    for (let x = left; x < left + width; x += 6) this.fill(this.palette.faint, 0.3, x, top, 1, height);
  }

  /** @param {Call} call @returns {string} */
  colourOf(call) {
    return call.bad ? this.palette.bad : this.palette.categories[this.view.data.kinds[call.kind].category];
  }

  /**
   * Calls under a pixel wide share their pixel, whose strength shows how much of it they fill.
   * @param {Call[]} calls @param {number} top @param {number} height @param {number} faintest
   */
  calls(calls, top, height, faintest) {
    const { view } = this;
    const pixel = { x: 0, filled: 0, widest: -1, colour: "" };
    const flush = () => pixel.colour && this.fill(pixel.colour, Math.min(1, faintest + (1 - faintest) * pixel.filled), pixel.x, top, 1, height);
    for (const call of view.overlapping(calls, view.time.from, view.time.to)) {
      const [left, width] = this.place(call.start, call.start + call.length);
      if (call.senders) this.receives.push(call);
      if (width >= 1 || call.bad || call === view.selected) {
        this.box(call, left, top, Math.max(width, 1), height);
        continue;
      }
      if (Math.floor(left) !== pixel.x) {
        flush();
        Object.assign(pixel, { x: Math.floor(left), filled: 0, widest: -1 });
      }
      if (!call.polls) pixel.filled += width;
      if (width > pixel.widest) Object.assign(pixel, { widest: width, colour: this.colourOf(call) });
    }
    flush();
  }

  /** @param {Call} call @param {number} left @param {number} top @param {number} width @param {number} height */
  box(call, left, top, width, height) {
    const pale = call.polls && !call.bad;
    const backdrop = call.bad && height < 4 && width > 44; // many thin rows, which must not outshine the pinned ones
    this.fill(this.colourOf(call), pale ? 0.3 : backdrop ? 0.5 : 1, left, top, width > 4 ? width - 1 : width, height);
    if (width > 44 && height >= 11) {
      const name = this.view.data.kinds[call.kind].name;
      this.write(name, pale ? this.palette.ink : "#fff", left + 6, top + height / 2 + 0.5, width - 10);
    }
    if (call === this.view.selected) {
      this.pen.strokeStyle = this.palette.ink;
      this.pen.lineWidth = 2;
      this.pen.strokeRect(left - 1, top - 1, width + 1, height + 2);
    }
  }

  /** Joins each receive to its send, once few enough are on screen to be told apart. */
  arrows() {
    const { view, pen } = this;
    const few = this.receives.length <= mostArrows && view.rowHeight >= readableRow;
    pen.strokeStyle = pen.fillStyle = this.palette.ink;
    pen.lineWidth = 1;
    for (const receive of this.receives.filter((call) => few || call === view.selected)) {
      pen.globalAlpha = receive === view.selected ? 1 : 0.45;
      const [x, y] = [view.x(receive.start + receive.length), view.y(receive.row + 0.5)];
      for (const send of (receive.senders ?? []).map((i) => view.data.calls[i])) {
        pen.stroke(new Path2D(`M${view.x(send.start)} ${view.y(send.row + 0.5)}L${x} ${y}`));
      }
      pen.beginPath();
      pen.arc(x, y, 2.5, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}
