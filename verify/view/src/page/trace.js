"use strict";
// Unpacks and indexes the data that page.rs embeds. The model has already checked the events.

/**
 * @typedef {[task: string, token: number]} Dispatch
 * @typedef {[running: Dispatch, pending: Dispatch | null, cond: string, isReserved: boolean]} Slots
 * @typedef {[incompleteCount: number, backlogLength: number | null, slots: Slots | null]} PackedState
 * @typedef {[line: number, ns: number, laneId: number, coreLaneId: number | null, kind: string,
 *   pollCase: string, task: string, agent: string, action: string, state: PackedState | null]} PackedEvent
 * @typedef {"pending" | "running" | "kernel" | "tail" | "barrier"} Row
 * @typedef {[laneId: number, row: Row, start: number, end: number | null, task: string,
 *   label: string]} PackedSpan
 * @typedef {{items: string[], totalCount: number}} TruncatedList
 * @typedef {{eventCount: number, pendingSteps: TruncatedList, running: TruncatedList,
 *   ready: TruncatedList, waiting: TruncatedList}} Snapshot
 * @typedef {{index: number, line: number, property: string, expected: string, happened: string}} Violation
 * @typedef {{verdict: string, headline: string, events: number, violation: Violation | null,
 *   cases: [string, number][], notes: string[]}} Summary
 * @typedef {{role: string, name: string, location: string, groupLaneId: number}} PackedLane
 * @typedef {{title: string, summary: Summary, hasTimestamps: boolean, layers: string[], lanes: PackedLane[],
 *   events: PackedEvent[], spans: PackedSpan[], arrows: [number, number][], snapshots: Snapshot[]}} PageData
 */

/**
 * @typedef {object} LaneContents
 * @property {number} id
 * @property {TimelineEvent[]} events The agent's events and, for a core, its scheduler's events on it.
 * @property {Map<Row, Span[]>} rows
 * @property {TimelineEvent[]} arrowEnds The events at which the arrows to this core end.
 * @property {number} maxBacklogLength
 */

/**
 * @typedef {object} TimelineEvent
 * @property {number} index
 * @property {number} line
 * @property {number} ns
 * @property {Lane} lane The lane of the agent that logged the event.
 * @property {Lane | null} core The lane of the core that the event names.
 * @property {string} kind
 * @property {string} pollCase The completion case of a poll, or "".
 * @property {string} task
 * @property {string} agent
 * @property {string} action
 * @property {number} incompleteCount
 * @property {number} backlogLength
 * @property {Slots | null} slots
 * @property {TimelineEvent | null} arrowStart The dispatch whose arrow ends at this event.
 */

/** @typedef {PackedLane & LaneContents} Lane */
/** @typedef {{start: number, end: number, isOpen: boolean, task: string, label: string}} Span */

/** @param {string} id */
function getElement(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`no element has the id #${id}`);
  return element;
}

/**
 * Returns the index of the first item that fails `predicate`. All later items must fail it too.
 * @template T
 * @param {T[]} items @param {(item: T) => boolean} predicate
 */
function bisect(items, predicate) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (predicate(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Counts the `events` at or before `index`. @param {TimelineEvent[]} events @param {number} index */
function countEventsUpTo(events, index) {
  return bisect(events, (event) => event.index <= index);
}

/**
 * @param {TimelineEvent[]} events @param {number} index
 * @returns {TimelineEvent | undefined} The last of `events` at or before `index`.
 */
function findLatestEvent(events, index) {
  return events[countEventsUpTo(events, index) - 1];
}

/** @param {number} value @param {number} min @param {number} max */
function clamp(value, min, max) {
  return Math.max(min, Math.min(max, value));
}

/** @param {PageData} data */
function unpackTrace(data) {
  /** @type {Lane[]} */
  const lanes = data.lanes.map((lane, id) => (
    { ...lane, id, events: [], rows: new Map(), arrowEnds: [], maxBacklogLength: 0 }
  ));
  const events = data.events.map((fields, index) => {
    const [line, ns, laneId, coreLaneId, kind, pollCase, task, agent, action, state] = fields;
    const [lane, core] = [lanes[laneId], coreLaneId === null ? null : lanes[coreLaneId]];
    const [incompleteCount, backlogLength, slots] = state ?? [0, 0, null];
    /** @type {TimelineEvent} */
    const event = {
      index, line, ns, lane, core, kind, pollCase, task, agent: agent || lane.name, action,
      incompleteCount, backlogLength: backlogLength ?? 0, slots, arrowStart: null,
    };
    lane.events.push(event);
    if (core && core !== lane) core.events.push(event);
    lane.maxBacklogLength = Math.max(lane.maxBacklogLength, event.backlogLength);
    return event;
  });
  const { title, summary, hasTimestamps, layers, snapshots } = data;
  /** The number of events before the violation, which is also its index. */
  const legalCount = summary.violation?.index ?? events.length;
  for (const [laneId, row, start, end, task, label] of data.spans) {
    const spans = lanes[laneId].rows.get(row) ?? [];
    spans.push({ start, end: end ?? legalCount, isOpen: end === null, task, label });
    lanes[laneId].rows.set(row, spans);
  }
  for (const [start, end] of data.arrows) {
    events[end].arrowStart = events[start];
    events[end].core?.arrowEnds.push(events[end]);
  }
  /** @param {string[]} kinds */
  const listLegal = (...kinds) => events.slice(0, legalCount).filter(({ kind }) => kinds.includes(kind));
  const ackedIndices = new Set(data.arrows.map(([start]) => start));
  const [error] = summary.verdict === "conforms" ? listLegal("error") : [];
  return {
    title, summary, hasTimestamps, layers, snapshots, lanes, events, legalCount,
    cores: lanes.filter((lane) => lane.role === "core"),
    schedulers: lanes.filter((lane) => lane.role === "scheduler"),
    completions: listLegal("complete"),
    unackedDispatches: listLegal("dispatch").filter((event) => !ackedIndices.has(event.index)),
    arrivals: listLegal("arrive"),
    milestones: listLegal("seal", "error", "close", "settle", "end"),
    /** The event that is selected on load: the violation, the error of a failed run, or the last. */
    initialIndex: error?.index ?? Math.min(legalCount, events.length - 1),
  };
}

const trace = unpackTrace(JSON.parse(getElement("data").textContent ?? ""));

/** Returns the core that `event` names, or else one that holds its task. @param {TimelineEvent} [event] */
function findCore(event) {
  if (!event || event.core || !event.task) return event?.core;
  const index = Math.min(event.index, trace.legalCount - 1);
  return trace.cores.find((core) => {
    const [running, pending] = findLatestEvent(core.events, index)?.slots ?? [];
    return running?.[0] === event.task || pending?.[0] === event.task;
  });
}
