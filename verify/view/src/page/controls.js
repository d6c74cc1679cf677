// Keyboard, pointer and button handlers, and the entry point of the page.

const searchInput = /** @type {HTMLInputElement} */ (getElement("search"));
const helpDialog = /** @type {HTMLDialogElement} */ (getElement("help"));

/** @type {number | null} The value of `view.cursor` at the last update of the panel. */
let panelCursor = null;
let isRedrawPending = false;

/** Schedules at most one redraw per animation frame. */
function requestRedraw() {
  if (isRedrawPending) return;
  isRedrawPending = true;
  requestAnimationFrame(() => {
    isRedrawPending = false;
    drawLanes();
    drawOverview();
    getElement("compact").ariaPressed = `${view.isCompact}`;
    getElement("axis").ariaPressed = `${view.isTimeAxis}`;
    if (panelCursor === view.cursor) return;
    panelCursor = view.cursor;
    showNearbyEvents();
    showModelState();
  });
}

/** @param {number} offset A signed number of events. */
function moveCursor(offset) {
  selectEvent(trace.events[clamp(view.cursor + offset, 0, trace.events.length - 1)]);
}

/** @param {number} direction */
function selectNextInLane(direction) {
  selectEvent(findNextFromCursor(view.selectedLane.events, direction), view.selectedLane);
}

/** Selects the nearest event of the next non-empty lane. @param {number} direction */
function selectNextLane(direction) {
  const usedLanes = trace.lanes.filter((lane) => lane.events.length > 0);
  const lane = usedLanes[usedLanes.indexOf(view.selectedLane) + direction];
  if (lane) selectEvent(findNearestEvent(lane.events, getEventX(view.cursor)), lane);
}

/** Zooms around the cursor if it is visible, or else the center. @param {number} direction -1 zooms in. */
function zoomByKey(direction) {
  const x = getEventX(view.cursor);
  zoomView(1.6 ** -direction, x >= GUTTER_WIDTH && x <= view.width ? x : GUTTER_WIDTH + getPlotWidth() / 2);
}

function selectInitialEvent() {
  view.cursor = trace.initialIndex;
  zoomToCursor();
  selectEvent(trace.events[trace.initialIndex]);
}

function toggleCompactLanes() {
  view.isCompact = !view.isCompact;
  layOutLanes();
  scrollToLane(view.selectedLane);
}

/**
 * `action` receives -1 for the first of `keyNames`, and 1 for the second.
 * @type {[label: string, description: string, keyNames: string[], action: (direction: number) => void][]}
 */
const KEY_BINDINGS = [
  ["← →", "Previous or next event", ["arrowleft", "arrowright"], moveCursor],
  ["Shift ← →", "Previous or next in the lane", ["shift arrowleft", "shift arrowright"], selectNextInLane],
  ["[ ]", "Previous or next of the task", ["[", "]"], selectNextOfTask],
  ["↑ ↓", "Previous or next lane", ["arrowup", "arrowdown"], selectNextLane],
  ["PgUp PgDn", "100 events back or forward", ["pageup", "pagedown"], (sign) => moveCursor(100 * sign)],
  ["Home End", "First or last event", ["home", "end"], (sign) => moveCursor(sign * Infinity)],
  ["V", "Go to the violation, the error or the last event", ["v"], selectInitialEvent],
  ["W S", "Zoom in or out", ["w", "s"], zoomByKey],
  ["+ -", "Zoom in or out", ["+", "-"], zoomByKey],
  ["A D", "Pan left or right", ["a", "d"], (sign) => panView((sign * getPlotWidth()) / 5)],
  ["F", "Fit the whole trace", ["f"], zoomToFit],
  ["C", "Toggle compact lanes", ["c"], toggleCompactLanes],
  ["T", "Toggle the time axis, if events have an ns field", ["t"], toggleAxis],
  ["/", "Search", ["/"], () => searchInput.select()],
  ["P N", "Previous or next match", ["p", "n"], selectNextMatch],
  ["?", "Show this help", ["?"], () => helpDialog.showModal()],
];

/** @param {KeyboardEvent} event */
function handleKey(event) {
  // Some keyboard layouts need AltGr or Option to type a bracket.
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (helpDialog.open || event.target === searchInput || (hasModifier && !"[]".includes(event.key))) return;
  const isShiftedArrow = event.shiftKey && event.key.startsWith("Arrow");
  const keyName = `${isShiftedArrow ? "shift " : ""}${event.key.toLowerCase()}`;
  const [, , keyNames, action] = KEY_BINDINGS.find(([, , keyNames]) => keyNames.includes(keyName)) ?? [];
  if (!keyNames || !action) return;
  event.preventDefault();
  action(keyName === keyNames[0] ? -1 : 1);
  requestRedraw();
}

/** @param {KeyboardEvent} event */
function handleSearchKey({ key }) {
  if (key === "Enter") {
    searchEvents(searchInput.value);
    selectNextMatch(1);
    requestRedraw();
  }
  if (key === "Enter" || key === "Escape") searchInput.blur();
}

/** @param {WheelEvent} event */
function handleWheel(event) {
  event.preventDefault();
  const pixelsPerUnit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
  const [deltaX, deltaY] = [event.deltaX * pixelsPerUnit, event.deltaY * pixelsPerUnit];
  if (event.ctrlKey || event.metaKey) {
    zoomView(2 ** (-clamp(deltaY, -40, 40) / 80), Math.max(GUTTER_WIDTH, event.offsetX));
  } else {
    panView(event.shiftKey ? deltaX + deltaY : deltaX);
    scrollLanes(event.shiftKey ? 0 : deltaY);
  }
  requestRedraw();
}

/** @param {PointerEvent} pointerEvent */
function showTooltip({ offsetX: x, offsetY: y, clientX, clientY }) {
  const lane = findLaneAt(y);
  const lines = [`${lane.name} ${lane.location}`];
  if (x >= GUTTER_WIDTH) {
    const event = findNearestEvent(lane.events, x);
    if (event && Math.abs(getEventX(event.index) - x) < 9) lines.push(describeEvent(event));
    lane.rows.forEach((spans, row) => {
      const span = spans[bisect(spans, ({ end }) => getEventX(end) < x)];
      if (!span || getEventX(span.start) > x) return;
      const duration = trace.hasTimestamps && !span.isOpen
        ? `, for ${formatDuration(trace.events[span.end].ns - trace.events[span.start].ns)}`
        : "";
      lines.push(`${span.task ? `${row}: ` : ""}${span.label}${span.isOpen ? ", not ended" : duration}`);
    });
  }
  const tooltip = getElement("tooltip");
  tooltip.hidden = y < RULER_HEIGHT || (lines.length === 1 && getLaneHeight(lane) >= 10);
  tooltip.textContent = lines.join("\n");
  tooltip.style.left = `${clientX + 14}px`;
  tooltip.style.top = `${Math.min(clientY + 14, innerHeight - tooltip.offsetHeight)}px`;
}

/** @param {HTMLElement} canvas */
function addLaneListeners(canvas) {
  /** @type {{x: number, y: number, distance: number} | null} */
  let drag = null;
  canvas.addEventListener("wheel", handleWheel, { passive: false });
  canvas.addEventListener("pointerleave", () => (getElement("tooltip").hidden = true));
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { x: event.clientX, y: event.clientY, distance: 0 };
    canvas.setPointerCapture(event.pointerId);
    getElement("tooltip").hidden = true;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return showTooltip(event);
    const [deltaX, deltaY] = [drag.x - event.clientX, drag.y - event.clientY];
    drag = { x: event.clientX, y: event.clientY, distance: drag.distance + Math.hypot(deltaX, deltaY) };
    panView(deltaX);
    scrollLanes(deltaY);
    requestRedraw();
  });
  canvas.addEventListener("pointerup", ({ offsetX: x, offsetY: y }) => {
    if (!drag || drag.distance > 4) return;
    const lane = findLaneAt(y);
    if (y < RULER_HEIGHT) selectEvent(findNearestEvent(trace.events, x));
    else selectEvent(findNearestEvent(lane.events, x < GUTTER_WIDTH ? getEventX(view.cursor) : x), lane);
    requestRedraw();
  });
  canvas.addEventListener("lostpointercapture", () => (drag = null));
}

/** @param {PointerEvent} event */
function handleOverviewPointer({ buttons, offsetX }) {
  if (buttons !== 1) return;
  panView((getOverviewPositionAt(offsetX) - getPositionAt(GUTTER_WIDTH + getPlotWidth() / 2)) * view.scale);
  requestRedraw();
}

/** @param {MouseEvent} event */
function handleEventTableClick({ target }) {
  const row = target instanceof Element ? target.closest("tr") : null;
  selectEvent(trace.events[Number(row?.dataset.index)]);
  requestRedraw();
}

function handleResize() {
  view.width = getElement("lanes").clientWidth;
  view.height = getElement("lanes").clientHeight;
  layOutLanes();
  requestRedraw();
}

function initializePage() {
  showSummary();
  setChildren("key-list", KEY_BINDINGS.map(([label, description]) => createTableRow([label, description])));
  // A successful run has no event of particular interest, so the whole trace is shown.
  const hasError = trace.milestones.some((event) => event.kind === "error");
  const isSuccess = trace.summary.verdict === "conforms" && !hasError;
  view.isTimeAxis = isSuccess && trace.hasTimestamps;
  view.isCompact = isSuccess && trace.cores.length > 24;
  handleResize();
  selectInitialEvent();
  if (isSuccess) zoomToFit();

  const buttonActions = {
    verdict: selectInitialEvent, fit: zoomToFit, compact: toggleCompactLanes, axis: toggleAxis,
    keys: () => helpDialog.showModal(),
  };
  for (const [id, action] of Object.entries(buttonActions)) {
    getElement(id).addEventListener("click", () => {
      action();
      requestRedraw();
    });
  }
  addEventListener("keydown", handleKey);
  searchInput.addEventListener("keydown", handleSearchKey);
  addLaneListeners(getElement("lanes"));
  getElement("overview").addEventListener("pointerdown", handleOverviewPointer);
  getElement("overview").addEventListener("pointermove", handleOverviewPointer);
  getElement("events").addEventListener("click", handleEventTableClick);
  new ResizeObserver(handleResize).observe(getElement("lanes"));
}

initializePage();
