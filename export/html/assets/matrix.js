// Draws the traffic matrix: senders down, receivers across.

const matrixMargin = 44;

/** @param {HTMLElement} section @param {Matrix} matrix */
function startMatrix(section, matrix) {
  const canvas = /** @type {HTMLCanvasElement} */ (part(section, "canvas"));
  const size = matrix.labels.length;
  canvas.style.maxWidth = `${Math.min(400, matrixMargin + 80 * size)}px`;
  keepDrawn(() => drawMatrix(canvas, matrix));
  canvas.onpointerleave = (event) => showTip(event);
  canvas.onpointermove = (event) => {
    const cell = (canvas.clientWidth - matrixMargin) / size;
    const [from, to] = [event.offsetY - 20, event.offsetX - matrixMargin].map((at) => Math.floor(at / cell));
    if (!matrix.labels[from] || !matrix.labels[to]) return showTip(event);
    showTip(event, {
      title: `${matrix.labels[from]} → ${matrix.labels[to]}`,
      facts: [["sent", formatBytes(matrix.bytes[from * size + to])], ["messages", formatCount(matrix.messages[from * size + to])]],
    });
  };
}

/** @param {HTMLCanvasElement} canvas @param {Matrix} matrix */
function drawMatrix(canvas, matrix) {
  const size = matrix.labels.length;
  const side = Math.max(1, canvas.clientWidth - matrixMargin);
  const palette = readPalette();
  const pen = freshPen(canvas, side + 20);
  const most = matrix.bytes.reduce((a, b) => Math.max(a, b), 1);
  const gap = side / size > 8 ? 1 : 0;
  /** @param {number} i */
  const edge = (i) => Math.round((i * side) / size);
  pen.font = palette.font;
  matrix.bytes.forEach((bytes, i) => {
    const [from, to] = [Math.floor(i / size), i % size];
    const [x, y] = [matrixMargin + edge(to), 20 + edge(from)];
    const [width, height] = [edge(to + 1) - edge(to) - gap, edge(from + 1) - edge(from) - gap];
    const strength = matrix.messages[i] ? 0.15 + 0.85 * Math.sqrt(bytes / most) : 0;
    pen.fillStyle = strength ? palette.categories[0] : palette.well;
    pen.globalAlpha = strength || 1;
    pen.fillRect(x, y, width, height);
    pen.globalAlpha = 1;
    if (!strength || width < 60) return;
    pen.textAlign = "center";
    pen.fillStyle = strength > 0.7 ? "#fff" : palette.ink;
    pen.fillText(formatBytes(bytes), x + width / 2, y + height / 2);
  });
  pen.fillStyle = palette.faint;
  for (let i = 0; i < size; i += Math.ceil((size * matrixMargin) / side)) {
    const first = matrix.labels[i].match(/\d+/)?.[0] ?? "";
    const middle = (edge(i) + edge(i + 1)) / 2;
    pen.textAlign = "center";
    pen.fillText(first, matrixMargin + middle, 9);
    pen.textAlign = "right";
    pen.fillText(first, matrixMargin - 6, 20 + middle);
  }
}
