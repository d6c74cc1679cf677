// Fills the header and the side panel. Strings are inserted as text nodes, never as markup.

/** How many events the panel lists on each side of the selected one. */
const [EARLIER_EVENT_COUNT, LATER_EVENT_COUNT] = [5, 2];
const CORE_ROW_COUNT_MAX = 128;

/** @param {string} tag @param {(string | Node)[]} children @param {string} className */
function createElement(tag, children, className = "") {
  const element = document.createElement(tag);
  element.append(...children);
  element.className = className;
  return element;
}

/** @param {string[]} cells @param {string} className @param {string} cellTag */
function createTableRow(cells, className = "", cellTag = "td") {
  return createElement("tr", cells.map((cell) => createElement(cellTag, [cell])), className);
}

/** @param {string} id @param {(string | Node)[]} children */
function setChildren(id, children) {
  getElement(id).replaceChildren(...children);
}

/** @param {number} number */
function formatNumber(number) {
  return number.toLocaleString("en-US");
}

/** @param {number} count @param {string} noun */
function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Returns the items, followed by the number omitted. @param {TruncatedList} list */
function formatItems({ items, totalCount }) {
  const omittedCount = totalCount - items.length;
  return omittedCount > 0 ? [...items, `and ${formatNumber(omittedCount)} more`] : items;
}

/** @param {TimelineEvent} event */
function describeEvent({ line, agent, action }) {
  return `line ${line}: ${agent} ${action}`;
}

function showSummary() {
  const { verdict, headline, events: eventCount, violation, cases, notes } = trace.summary;
  document.title = `${trace.title} - twinslot`;
  setChildren("title", [trace.title]);
  setChildren("verdict", [headline.replaceAll("`", "")]);
  getElement("verdict").className = verdict;
  setChildren("totals", [`${formatCount(eventCount, "event")}, ${formatCount(trace.cores.length, "core")}`]);
  const caseCounts = cases.map(([name, count]) => `${name} ${formatNumber(count)}`).join(", ");
  setChildren("notes", [`Cases: ${caseCounts}.`, ...notes].map((note) => createElement("li", [note])));
  getElement("axis").hidden = !trace.hasTimestamps;
  getElement("violation").hidden = !violation;
  if (!violation) return;
  // The pending steps explain a hang and the state explains a violation, so here the state comes first.
  getElement("state").after(getElement("pending-section"));
  setChildren("property", [`Line ${violation.line} violates ${violation.property}`]);
  setChildren("actual", [violation.happened]);
  setChildren("expected", [violation.expected]);
}

function showNearbyEvents() {
  const { cursor } = view;
  const event = trace.events[cursor];
  const time = event && trace.hasTimestamps ? `, at ${formatDuration(event.ns)}` : "";
  const title = `Event ${formatNumber(cursor + 1)} of ${formatNumber(trace.events.length)}${time}`;
  setChildren("events-title", [event ? title : "The trace has no events"]);
  const start = Math.max(0, cursor - EARLIER_EVENT_COUNT);
  setChildren("events", trace.events.slice(start, cursor + LATER_EVENT_COUNT + 1).map((nearby) => {
    const { index, line, agent, action } = nearby;
    const row = createTableRow([`${line}`, agent, action]);
    row.dataset.index = `${index}`;
    row.classList.toggle("current", index === cursor);
    row.classList.toggle("violating", index === trace.legalCount);
    row.classList.toggle("unchecked", index > trace.legalCount);
    return row;
  }));
}

/** Shows the tasks and schedulers after event `index`. @param {number} index @param {Snapshot} [snapshot] */
function showRunState(index, snapshot) {
  const milestones = trace.milestones.filter((event) => event.index <= index);
  const arrivedLanes = trace.arrivals.filter((event) => event.index <= index).map((event) => event.lane);
  const completeCount = formatNumber(countEventsUpTo(trace.completions, index));
  const incompleteCount = formatNumber(trace.events[index]?.incompleteCount ?? 0);
  const progress = milestones.map((event) => `${event.kind} at line ${event.line}`).join(", ");
  const rows = [
    ["run", progress || (trace.layers.includes("graph") ? "not sealed" : "not ended")],
    ["tasks", `${completeCount} complete, ${incompleteCount} incomplete`],
  ];
  for (const state of /** @type {const} */ (["running", "ready", "waiting"])) {
    const tasks = snapshot?.[state];
    if (!tasks?.totalCount) continue;
    rows.push([`${formatNumber(tasks.totalCount)} ${state}`, formatItems(tasks).join(", ")]);
  }
  for (const lane of trace.schedulers) {
    const backlog = `backlog of ${formatNumber(findLatestEvent(lane.events, index)?.backlogLength ?? 0)}`;
    if (arrivedLanes.includes(lane)) rows.push([lane.name, "at the barrier"]);
    else if (trace.layers.includes("release")) rows.push([lane.name, backlog]);
  }
  setChildren("run-state", rows.map((cells) => createTableRow(cells)));
}

/** Shows the selected event's core, and then the busy cores, after event `index`. @param {number} index */
function showCoreStates(index) {
  const selectedCore = findCore(trace.events[view.cursor]);
  /** @param {Lane} core */
  const getSlots = (core) => findLatestEvent(core.events, index)?.slots;
  /** @param {Dispatch | null} dispatch */
  const formatSlot = (dispatch) => (dispatch ? `${dispatch[0]} #${dispatch[1]}` : "empty");
  const busyCores = trace.cores.filter((core) => core !== selectedCore && getSlots(core));
  const rows = [selectedCore ?? [], busyCores.slice(0, CORE_ROW_COUNT_MAX)].flat().map((core) => {
    const [running, pending, cond, isReserved] = getSlots(core) ?? [null, null, "", false];
    const register = cond.replace(" ", "\u00a0#") || "-";
    const cells = [core.name, ...[running, pending].map(formatSlot), register, isReserved ? "held" : "free"];
    return createTableRow(cells, core === selectedCore ? "current" : "");
  });
  const omittedCount = busyCores.length - CORE_ROW_COUNT_MAX;
  if (omittedCount > 0) rows.push(createTableRow([`${formatNumber(omittedCount)} more`]));
  const header = createTableRow(["", "running: task #token", "pending", "COND", "reservation"], "", "th");
  setChildren("cores", rows.length > 0 ? [header, ...rows] : []);
}

function showModelState() {
  // An error cancels all pending steps, so the state before it is shown.
  const isError = trace.events[view.cursor]?.kind === "error";
  const index = Math.min(view.cursor - Number(isError), trace.legalCount - 1);
  const snapshot = trace.snapshots.find(({ eventCount }) => eventCount === index + 1);
  let titleSuffix = "at the start";
  if (index < view.cursor) titleSuffix = `before line ${trace.events[index + 1].line}`;
  else if (index >= 0) titleSuffix = `after line ${trace.events[index].line}`;
  setChildren("state-title", [`Model state ${titleSuffix}`]);
  showRunState(index, snapshot);
  showCoreStates(index);
  const pendingSteps = snapshot ? formatItems(snapshot.pendingSteps) : [];
  getElement("pending-section").hidden = pendingSteps.length === 0;
  setChildren("pending-steps", pendingSteps.map((step) => createElement("li", [step])));
}
