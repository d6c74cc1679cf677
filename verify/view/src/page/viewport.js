// The visible part of the trace, and conversions between event indices, axis positions and pixels.
// An axis position is an event index, or a time in ns if `view.isTimeAxis`.

const GUTTER_WIDTH = 138;
const RULER_HEIGHT = 24;
/** The pixels per event at the default zoom: enough for an event's name. */
const EVENT_WIDTH = 58;

const view = {
  /** The index of the selected event, or -1 if the trace has none. */
  cursor: trace.initialIndex,
  selectedLane: trace.lanes[0],
  /** Whether events are spaced by their time instead of evenly. */
  isTimeAxis: false,
  isCompact: false,
  /** The axis position at the left edge of the plot. */
  left: 0,
  /** Pixels per axis unit. */
  scale: 1,
  scrollTop: 0,
  width: 0,
  height: 0,
  /** The vertical offset of each lane, followed by the total height. */
  laneOffsets: [0],
};

/** Returns the axis position of an event. `index` may be one past the last. @param {number} index */
function getPosition(index) {
  if (!view.isTimeAxis) return index;
  return trace.events[index]?.ns ?? trace.events[trace.events.length - 1].ns * 1.01;
}

/** @param {number} index */
function getEventX(index) {
  return GUTTER_WIDTH + (getPosition(index) - view.left) * view.scale;
}

/** @param {number} x */
function getPositionAt(x) {
  return view.left + (x - GUTTER_WIDTH) / view.scale;
}

function getPlotWidth() {
  return Math.max(1, view.width - GUTTER_WIDTH);
}

function getAxisLength() {
  return Math.max(1, getPosition(trace.events.length));
}

/** @param {TimelineEvent[]} events @param {number} x */
function countEventsLeftOf(events, x) {
  return bisect(events, (event) => getEventX(event.index) < x);
}

/** Returns the index of the first visible event, and one past the last. */
function getVisibleRange() {
  return [GUTTER_WIDTH, view.width].map((x) => countEventsLeftOf(trace.events, x));
}

/** Returns the scale at which the whole trace fits. */
function getFitScale() {
  return Math.max(1, getPlotWidth() - EVENT_WIDTH) / getAxisLength();
}

/** @param {number} pixels */
function panView(pixels) {
  const halfWidth = getPlotWidth() / 2 / view.scale;
  view.left = clamp(view.left + pixels / view.scale, -halfWidth, getAxisLength() - halfWidth);
}

/** @param {number} factor @param {number} anchorX The point that does not move. */
function zoomView(factor, anchorX) {
  const anchorPosition = getPositionAt(anchorX);
  view.scale = clamp(view.scale * factor, getFitScale() / 1.5, Math.max(4 * EVENT_WIDTH, getFitScale()));
  view.left = anchorPosition - (anchorX - GUTTER_WIDTH) / view.scale;
  panView(0);
}

function zoomToFit() {
  view.scale = getFitScale();
  view.left = -EVENT_WIDTH / 2 / view.scale;
}

/** Shows the events before the cursor at the default zoom. */
function zoomToCursor() {
  const cursor = Math.max(0, view.cursor);
  const meanGap = view.isTimeAxis ? getAxisLength() / trace.events.length : 1;
  view.scale = EVENT_WIDTH / meanGap;
  if (view.scale * 0.7 <= getFitScale()) zoomToFit();
  else view.left = Math.max(-meanGap, getPosition(cursor) - (0.82 * getPlotWidth()) / view.scale);
}

/** Switches between the time axis and even spacing, and keeps the same events visible. */
function toggleAxis() {
  if (!trace.hasTimestamps) return;
  const [start, end] = getVisibleRange();
  view.isTimeAxis = !view.isTimeAxis;
  view.scale = getFitScale() * (getAxisLength() / Math.max(1, getPosition(end) - getPosition(start)));
  view.left = getPosition(start) - EVENT_WIDTH / 2 / view.scale;
}

/** Computes `view.laneOffsets`. Lanes grow into unused height, and compact cores shrink to fit. */
function layOutLanes() {
  /** @param {Lane} lane */
  const getBaseHeight = (lane) => {
    if (lane.role === "scheduler") return view.isCompact ? 24 : 44;
    return lane.events.length === 0 || view.isCompact ? 18 : 32;
  };
  /** @param {Lane[]} lanes */
  const sumHeights = (lanes) => lanes.reduce((total, lane) => total + getBaseHeight(lane), 0);
  const unusedHeight = view.height - RULER_HEIGHT - sumHeights(trace.lanes);
  const usedLanes = trace.lanes.filter((lane) => lane.events.length > 0);
  const usedCores = usedLanes.filter((lane) => lane.role === "core");
  const growth = clamp(unusedHeight / Math.max(1, sumHeights(usedLanes) + sumHeights(usedCores)), 0, 1.4);
  const compactHeight = clamp((unusedHeight + sumHeights(trace.cores)) / trace.cores.length, 3, 18);
  view.laneOffsets = [0];
  for (const lane of trace.lanes) {
    const isCore = lane.role === "core";
    const height = getBaseHeight(lane) * (lane.events.length > 0 ? 1 + (isCore ? 2 : 1) * growth : 1);
    view.laneOffsets.push(view.laneOffsets[lane.id] + (view.isCompact && isCore ? compactHeight : height));
  }
  scrollLanes(0);
}

/** @param {number} pixels */
function scrollLanes(pixels) {
  const maxScrollTop = view.laneOffsets[trace.lanes.length] - view.height + RULER_HEIGHT;
  view.scrollTop = clamp(view.scrollTop + pixels, 0, maxScrollTop);
}

/** Returns the lane nearest to `y`, ignoring the pinned lane. @param {number} y @returns {Lane} */
function findScrolledLane(y) {
  const nextLaneId = bisect(view.laneOffsets, (offset) => offset <= y - RULER_HEIGHT + view.scrollTop);
  return trace.lanes[clamp(nextLaneId - 1, 0, trace.lanes.length - 1)];
}

/** Returns the scheduler that stays at the top while its cores scroll, so its arrows start on screen. */
function findPinnedLane() {
  const groupLane = trace.lanes[findScrolledLane(RULER_HEIGHT).groupLaneId];
  return groupLane.role === "scheduler" ? groupLane : null;
}

/** @param {Lane} lane @returns {number} */
function getLaneTop(lane) {
  const top = RULER_HEIGHT + view.laneOffsets[lane.id] - view.scrollTop;
  if (top >= RULER_HEIGHT || lane !== findPinnedLane()) return top;
  const next = trace.schedulers[trace.schedulers.indexOf(lane) + 1];
  return next ? Math.min(RULER_HEIGHT, getLaneTop(next) - getLaneHeight(lane)) : RULER_HEIGHT;
}

/** @param {Lane} lane */
function getLaneHeight(lane) {
  return view.laneOffsets[lane.id + 1] - view.laneOffsets[lane.id];
}

/** @param {Lane} lane @param {number} fraction 0 is the top of the lane, and 1 the bottom. */
function getLaneY(lane, fraction) {
  return getLaneTop(lane) + fraction * getLaneHeight(lane);
}

/** @param {number} y */
function findLaneAt(y) {
  const pinnedLane = findPinnedLane();
  return pinnedLane && y < getLaneY(pinnedLane, 1) ? pinnedLane : findScrolledLane(y);
}

/** @param {Lane} lane */
function scrollToLane(lane) {
  const pinnedHeight = lane.role === "core" ? getLaneHeight(trace.lanes[lane.groupLaneId]) : 0;
  const minScrollTop = view.laneOffsets[lane.id + 1] - view.height + RULER_HEIGHT;
  const maxScrollTop = view.laneOffsets[lane.id] - pinnedHeight;
  const isVisible = view.scrollTop >= minScrollTop && view.scrollTop <= maxScrollTop;
  if (isVisible || lane === findPinnedLane()) return;
  scrollLanes((minScrollTop + maxScrollTop) / 2 - view.scrollTop);
}

/** Moves the cursor, and scrolls if necessary. @param {TimelineEvent} [event] @param {Lane} [lane] */
function selectEvent(event, lane) {
  if (!event) return;
  view.cursor = event.index;
  view.selectedLane = lane ?? findCore(event) ?? event.lane;
  const x = getEventX(event.index);
  const margin = Math.min(EVENT_WIDTH / 2, getPlotWidth() / 4);
  if (x < GUTTER_WIDTH + margin - 1 || x > view.width - margin + 1) {
    panView(x - clamp(x, GUTTER_WIDTH + 4 * margin, view.width - 4 * margin));
  }
  scrollToLane(view.selectedLane);
}

/** @param {TimelineEvent[]} events @param {number} x @returns {TimelineEvent | undefined} */
function findNearestEvent(events, x) {
  const rightIndex = countEventsLeftOf(events, x);
  const [left, right] = [events[rightIndex - 1], events[rightIndex]];
  if (!left || !right) return left ?? right;
  return x - getEventX(left.index) < getEventX(right.index) - x ? left : right;
}
