// Finds what lies under the pointer on the timeline.

/** @typedef {Card & {call?: Call}} Picked */

const reach = 3; // pixels

/** @param {View} view @param {number} x @param {number} y @returns {Picked|undefined} */
function pick(view, x, y) {
  if (x < gutter || y < axisHeight) return undefined;
  if (y < view.pinnedTop) return pickNetwork(view, x);
  const strips = y < view.rowsTop ? view.pinnedStrips() : view.strips();
  const strip = strips.find(({ top, height }) => y >= top && y < top + height);
  if (!strip) return undefined;
  const threads = view.threads[strip.row];
  const calls = threads[Math.floor(((y - strip.top) / strip.height) * threads.length)] ?? [];
  const time = view.timeAt(x);
  /** @param {Call} call */
  const distance = (call) => Math.max(call.start - time, time - call.start - call.length, 0);
  const near = [...view.overlapping(calls, view.timeAt(x - reach), view.timeAt(x + reach))];
  const call = near.sort((a, b) => distance(a) - distance(b))[0];
  return call ? callCard(view, call) : rowCard(view, view.data.rows[strip.row], time);
}

/** @param {View} view @param {Call} call @returns {Picked} */
function callCard(view, call) {
  const kind = view.data.kinds[call.kind];
  const row = view.data.rows[call.row];
  const thread = call.thread ? `, thread ${call.thread}` : "";
  return {
    call,
    title: kind.name,
    facts: [
      ["where", (row.first === call.rank ? `rank ${call.rank} on ${row.host}` : `rank ${call.rank}`) + thread],
      ["began", formatMoment(call.start, 1e3)],
      ["lasted", formatDuration(call.length)],
      ...kind.facts,
      ["called from", view.data.sites[kind.site]],
      ...(call.facts ?? []),
    ],
  };
}

/**
 * Describes a row where no single call is drawn.
 * @param {View} view @param {Row} row @param {number} time @returns {Card}
 */
function rowCard(view, row, time) {
  /** @type {[string, string][]} */
  const facts = [["where", `${row.label} on ${row.host}`]];
  const cell = 3 * Math.floor((time - view.data.cellFrom) / view.data.cellWidth);
  const [calls, percent] = [row.cells?.[cell], row.cells?.[cell + 1]];
  if (calls || percent) {
    facts.push(["in a span of", formatDuration(view.data.cellWidth)], ["began", `${formatCount(calls ?? 0)} calls`]);
    return { title: "Folded calls", facts: [...facts, ["time in them", `${percent}%`]] };
  }
  if (row.gaps?.some(([from, to]) => from <= time && time <= to)) return { title: "History not in the trace", facts };
  if (time < row.start) return { title: "Before its first MPI call", facts };
  if (time > row.end) return { title: row.ending ?? "After its end", facts };
  if (row.outside && time >= row.outside.since) facts.push(["last seen", row.outside.doing]);
  return { title: "Outside MPI", facts };
}

/** @param {View} view @param {number} x @returns {Card|undefined} */
function pickNetwork(view, x) {
  const near = view.data.marks.filter(({ at }) => Math.abs(view.x(at) - x) <= reach + 2);
  const mark = near.find(({ bad }) => bad) ?? near[0];
  if (mark) {
    const title = mark.title + (near.length > 1 ? ` (and ${near.length - 1} more here)` : "");
    return { title, facts: [["at", formatMoment(mark.at, 1e3)], ...mark.facts] };
  }
  const time = view.timeAt(x);
  const rate = view.data.rates.find(({ from, to }) => from <= time && time < to);
  return rate && { title: "Network traffic", facts: [["sent by all hosts", `${formatBytes(rate.rate)}/s`]] };
}
