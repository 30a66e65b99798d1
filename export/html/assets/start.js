// Brings the page to life. The body's data-ready says when that is done.

async function start() {
  document.querySelectorAll("table").forEach((table) => table.tHead && makeSortable(table));
  const timeline = document.getElementById("timeline");
  if (timeline) new TimelineControl(timeline, await unpack(timeline)).listen();
  const matrix = document.getElementById("matrix");
  if (matrix) startMatrix(matrix, await unpack(matrix));
  document.body.dataset.ready = "true";
}

addEventListener("DOMContentLoaded", start);
