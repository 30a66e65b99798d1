// What the timeline and the matrix share.

/** The colours of the style sheet, in the present theme. */
function readPalette() {
  const style = getComputedStyle(document.documentElement);
  /** @param {string} name */
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  return {
    ink: colour("ink"), faint: colour("faint"), line: colour("line"), well: colour("well"),
    bad: colour("error"), warning: colour("warning"), accent: colour("accent"),
    categories: [0, 1, 2, 3, 4].map((i) => colour(`category-${i}`)),
    font: `11.5px ${colour("sans")}`,
  };
}

/** @typedef {ReturnType<typeof readPalette>} Palette */

/**
 * Clears a canvas and returns a pen that draws in CSS pixels, sharply on any screen.
 * @param {HTMLCanvasElement} canvas @param {number} height @returns {CanvasRenderingContext2D}
 */
function freshPen(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  return pen;
}

/**
 * Draws now and whenever the window or the theme changes. The result asks for one more drawing.
 * @param {() => void} draw @returns {() => void}
 */
function keepDrawn(draw) {
  let asked = 0;
  const redraw = () => {
    cancelAnimationFrame(asked);
    asked = requestAnimationFrame(draw);
  };
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  draw();
  return redraw;
}
