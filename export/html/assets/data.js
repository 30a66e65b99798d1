// The data that timeline.go and report.go put into the page. Times are nanoseconds since the job began.

/**
 * @typedef {object} Timeline
 * @property {number} from
 * @property {number} to
 * @property {number} halt when the last call returned
 * @property {number[]} pinned the rows of culprits, and one from each place where ranks wait
 * @property {Row[]} rows
 * @property {Kind[]} kinds
 * @property {string[]} sites
 * @property {Call[]} calls in order of rank, thread and start
 * @property {number} cellFrom where the first cell of each row starts
 * @property {number} cellWidth
 * @property {Mark[]} marks network events in order of time
 * @property {Rate[]} rates the traffic of all NICs
 *
 * @typedef {object} Row one rank, or several neighbours in a huge job
 * @property {number} first
 * @property {string} label
 * @property {string} host
 * @property {number} start
 * @property {number} end
 * @property {string} [ending] how it ended, if badly
 * @property {boolean} [culprit]
 * @property {{since: number, doing: string}} [outside] what it did after its last call, if the job did not complete
 * @property {number[]} [cells] three numbers a cell: folded calls, percent of time in them, category
 * @property {[number, number][]} [gaps] spans whose history the trace does not hold
 * @property {[number, number][]} [critical] spans on the critical path
 *
 * @typedef {object} Kind what many calls have in common
 * @property {string} name
 * @property {number} category
 * @property {number} site
 * @property {[string, string][]} facts
 *
 * @typedef {object} Call
 * @property {number} row
 * @property {number} rank
 * @property {number} [thread]
 * @property {number} start
 * @property {number} length
 * @property {number} kind
 * @property {[string, string][]} [facts] beyond those of its kind
 * @property {boolean} [bad] stuck, or rejected by the library
 * @property {boolean} [polls] a run of failed polls, between which the program may have computed
 * @property {number[]} [senders] the calls that sent what it received
 *
 * @typedef {{at: number, title: string, facts: [string, string][], bad?: boolean}} Mark
 * @typedef {{from: number, to: number, rate: number}} Rate bytes a second
 * @typedef {{labels: string[], bytes: number[], messages: number[]}} Matrix by sender, then receiver
 */

/**
 * Reads the gzipped JSON in an element's data-packed attribute.
 * @param {HTMLElement} holder
 * @returns {Promise<any>}
 */
function unpack(holder) {
  const text = atob(holder.dataset.packed ?? "");
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const gunzip = new (/** @type {any} */ (window).DecompressionStream)("gzip");
  return new Response(/** @type {any} */ (new Blob([bytes]).stream()).pipeThrough(gunzip)).json();
}

/**
 * Returns the index of the first item that passes a test which, once passed, all later items pass.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} test
 * @returns {number}
 */
function firstIndex(items, test) {
  let low = 0;
  for (let high = items.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}
