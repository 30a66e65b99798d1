// Sorts a table by the column whose heading is clicked. A cell's data-value is its number.

/** @param {HTMLTableElement} table */
function makeSortable(table) {
  const headings = [...table.querySelectorAll("th")];
  headings.forEach((heading, column) => {
    heading.onclick = () => {
      const before = heading.getAttribute("aria-sort");
      const descending = before ? before === "ascending" : heading.classList.contains("number");
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
      const rows = [...table.tBodies[0].rows];
      rows.sort((a, b) => compareCells(a.cells[column], b.cells[column]) * (descending ? -1 : 1));
      table.tBodies[0].append(...rows);
    };
  });
}

/** @param {HTMLElement} a @param {HTMLElement} b @returns {number} */
function compareCells(a, b) {
  if (a.dataset.value !== undefined) return Number(a.dataset.value) - Number(b.dataset.value);
  return (a.textContent ?? "").localeCompare(b.textContent ?? "", "en", { numeric: true });
}
