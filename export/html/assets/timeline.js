// Connects the timeline to the pointer, the keyboard and its buttons.

class TimelineControl {
  /** @param {HTMLElement} section @param {Timeline} data */
  constructor(section, data) {
    this.section = section;
    this.canvas = /** @type {HTMLCanvasElement} */ (part(section, "canvas"));
    this.view = new View(data, this.canvas);
    this.redraw = keepDrawn(() => this.draw());
    /** @type {{x: number, y: number, time: number, row: number, moved: boolean}|undefined} */
    this.drag = undefined;
  }

  draw() {
    const { view } = this;
    new Drawing(view).all();
    part(this.section, ".sampled").textContent = view.stride > 1 ? `One row in ${view.stride} is drawn.` : "";
    this.section.dataset.shown = `${view.time.from} ${view.time.to}`;
  }

  listen() {
    const { canvas, view } = this;
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = { x: event.clientX, y: event.clientY, time: view.time.from, row: view.rows.from, moved: false };
    };
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = (event) => {
      if (!this.drag?.moved) this.select(pick(view, event.offsetX, event.offsetY));
      this.drag = undefined;
    };
    canvas.onpointercancel = () => (this.drag = undefined);
    canvas.onpointerleave = (event) => showTip(event);
    canvas.ondblclick = () => this.act("selected");
    canvas.onkeydown = (event) => this.key(event);
    for (const button of this.section.querySelectorAll("button")) button.onclick = () => this.act(button.value);
    const find = /** @type {HTMLInputElement} */ (part(this.section, "input"));
    find.parentElement?.toggleAttribute("hidden", !view.crowded);
    find.oninput = () => find.value && this.showRow(firstIndex(view.data.rows, (row) => row.first > find.valueAsNumber) - 1);
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    const { view } = this;
    const ranks = event.shiftKey || event.offsetX < gutter;
    const sideways = !event.shiftKey && Math.abs(event.deltaX) > Math.abs(event.deltaY);
    const turn = (event.deltaY || event.deltaX) * (event.deltaMode ? 30 : 1);
    const extent = ranks ? view.rows : view.time;
    // With nothing left to zoom out of, the wheel scrolls the page as usual.
    if (extent.whole && (turn > 0 || extent.least === extent.size)) return;
    event.preventDefault();
    const anchor = ranks ? (event.offsetY - view.rowsTop) / (view.height - view.rowsTop) : (event.offsetX - gutter) / view.width;
    if (sideways) view.time.show(view.timeAt(gutter + event.deltaX), view.time.size);
    else extent.zoom(Math.exp(-turn / 250), anchor);
    showTip(event);
    this.redraw();
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { view, drag } = this;
    showTip(event, drag ? undefined : pick(view, event.offsetX, event.offsetY));
    if (!drag) return;
    const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
    drag.moved ||= Math.hypot(right, down) > reach;
    view.time.show(drag.time - (right / view.width) * view.time.size, view.time.size);
    view.rows.show(drag.row - down / view.rowHeight, view.rows.size);
    this.redraw();
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    /** @type {Record<string, string|undefined>} */
    const keys = {
      "+": "in", "=": "in", "-": "out", 0: "all", Enter: "selected",
      ArrowLeft: "earlier", ArrowRight: "later", ArrowUp: "up", ArrowDown: "down",
    };
    const action = keys[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.act(action);
  }

  /** @param {string} action */
  act(action) {
    const { view } = this;
    const { time, rows } = view;
    /** @type {Record<string, () => void>} */
    const actions = {
      in: () => time.zoom(2, 0.5),
      out: () => time.zoom(0.5, 0.5),
      all: () => [time, rows].forEach((extent) => extent.show(0, Infinity)),
      earlier: () => time.show(time.from - time.size / 5, time.size),
      later: () => time.show(time.from + time.size / 5, time.size),
      up: () => rows.show(rows.from - rows.size / 5, rows.size),
      down: () => rows.show(rows.from + rows.size / 5, rows.size),
      selected: () => view.selected && time.centre(view.selected.start + view.selected.length / 2, 3 * view.selected.length),
      stuck: () => this.showFirstStuck(),
      critical: () => {
        view.showCritical = !view.showCritical;
        part(this.section, "[value=critical]").setAttribute("aria-pressed", String(view.showCritical));
      },
    };
    actions[action]();
    this.redraw();
  }

  /** Shows the last few calls before the one that got stuck first. */
  showFirstStuck() {
    const { view } = this;
    const stuck = view.data.calls.filter((call) => call.bad).reduce((a, b) => (b.start < a.start ? b : a));
    const thread = view.threads[stuck.row].find((calls) => calls.includes(stuck)) ?? [];
    const earlier = thread[Math.max(0, thread.indexOf(stuck) - 12)];
    const lead = earlier === stuck ? stuck.length : Math.max(stuck.start - earlier.start - earlier.length, 1e3);
    view.time.show(stuck.start - 1.1 * lead, 1.6 * lead);
    this.showRow(stuck.row);
    this.select(callCard(view, stuck));
  }

  /** @param {number} row */
  showRow(row) {
    this.view.rows.centre(row + 0.5, 0);
    this.redraw();
  }

  /** @param {Picked|undefined} picked */
  select(picked) {
    const details = part(this.section, ".details");
    details.hidden = true;
    if (picked) showCard(details, picked);
    this.view.selected = picked?.call;
    this.redraw();
  }
}
