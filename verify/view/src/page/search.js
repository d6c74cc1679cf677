// Text search over the events, and navigation within a subset of them. A `direction` is 1 or -1.

/** @type {TimelineEvent[]} */
let searchMatches = [];

/** Sets `searchMatches`. Numbers match whole, so "task 1" does not match task 12. @param {string} query */
function searchEvents(query) {
  const escaped = query.trim().replace(/[^\w\s]/g, "\\$&");
  const pattern = new RegExp(escaped.replace(/^\d/, "\\b$&").replace(/\d$/, "$&\\b"), "i");
  /** @param {TimelineEvent} event */
  const isMatch = (event) => pattern.test(`${describeEvent(event)} (${event.kind})`);
  searchMatches = escaped ? trace.events.filter(isMatch) : [];
  const noun = searchMatches.length === 1 ? "match" : "matches";
  setChildren("matches", escaped ? [`${formatNumber(searchMatches.length)} ${noun}`] : []);
}

/** @param {TimelineEvent[]} events @param {number} direction @returns {TimelineEvent | undefined} */
function findNextFromCursor(events, direction) {
  if (direction < 0) return findLatestEvent(events, view.cursor - 1);
  return events[countEventsUpTo(events, view.cursor)];
}

/** Wraps around after the last match. @param {number} direction */
function selectNextMatch(direction) {
  selectEvent(findNextFromCursor(searchMatches, direction) ?? searchMatches.at(direction < 0 ? -1 : 0));
}

/** @param {number} direction */
function selectNextOfTask(direction) {
  const task = trace.events[view.cursor]?.task;
  if (task) selectEvent(findNextFromCursor(trace.events.filter((event) => event.task === task), direction));
}
