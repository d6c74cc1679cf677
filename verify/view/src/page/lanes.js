// Draws the lanes, in time proportional to the visible pixels and not to the length of the trace.

/** @type {Record<Row, [top: number, height: number]>} Fractions of the lane's height. */
const ROWS = {
  pending: [0.06, 0.34], running: [0.42, 0.38], kernel: [0.82, 0.12], tail: [0.68, 0.32],
  barrier: [0.15, 0.7],
};
/** @type {typeof ROWS} A compact lane shows only the slots. */
const COMPACT_ROWS = { ...ROWS, pending: [0, 0.35], running: [0.35, 0.6], kernel: [0, 0] };
/** More visible arrows than this would hide the slots. */
const ARROW_COUNT_MAX = 250;

/** Returns the y coordinate of an event's marker in its own lane. @param {TimelineEvent} event */
function getEventY({ lane }) {
  return getLaneY(lane, { core: 0.88, scheduler: 0.5 }[lane.role] ?? 0.62);
}

/**
 * Calls `visit` on the visible `events`, at most once per `spacing` pixels.
 * @param {TimelineEvent[]} events @param {number} spacing
 * @param {(event: TimelineEvent, x: number, gap: number) => void} visit `gap` is to the nearest neighbor.
 */
function visitVisibleEvents(events, spacing, visit) {
  /** @param {number} index @param {number} fallback */
  const getX = (index, fallback) => (events[index] ? getEventX(events[index].index) : fallback);
  for (let index = countEventsLeftOf(events, GUTTER_WIDTH - EVENT_WIDTH); index < events.length;) {
    const x = getEventX(events[index].index);
    if (x > view.width + EVENT_WIDTH) return;
    const nextX = getX(index + 1, Infinity);
    visit(events[index], x, Math.min(x - getX(index - 1, -Infinity), nextX - x));
    index = nextX - x >= spacing ? index + 1 : countEventsLeftOf(events, x + spacing);
  }
}

/** @param {Context} context @param {Row} row @param {Span} span @param {number[]} edges @param {number} y */
function drawSpanLabel(context, row, span, [left, right], y) {
  const labels = [span.label, span.label.split(/[,:]/)[0], span.task];
  /** Returns the longest label that fits in `width`. @param {number} width */
  const fitLabel = (width) => width > 0 && labels.find((text) => context.measureText(text).width < width);
  const innerLabel = fitLabel(right - left - 17);
  if (innerLabel) drawText(context, "text", innerLabel, left + 15, y);
  // A tail or barrier is the only span of its row, so its label can go outside it.
  else if (row === "tail") drawText(context, "text", fitLabel(view.width - right - 5) || "", right + 5, y);
  else if (row === "barrier") drawText(context, "text", span.label, left - 5, y, "right");
}

/** @param {Context} context @param {Lane} lane @param {Row} row @param {Span[]} spans */
function drawRow(context, lane, row, spans) {
  const [topFraction, heightFraction] = (getLaneHeight(lane) < 18 ? COMPACT_ROWS : ROWS)[row];
  const [top, height] = [getLaneY(lane, topFraction), heightFraction * getLaneHeight(lane)];
  if (height === 0) return;
  const selectedTask = trace.events[view.cursor].task;
  // Adjacent spans under 4 pixels wide are merged into one rectangle.
  let [mergedLeft, mergedRight] = [0, 0];
  for (let index = bisect(spans, ({ end }) => getEventX(end) < GUTTER_WIDTH); index < spans.length; index++) {
    const span = spans[index];
    const left = Math.max(GUTTER_WIDTH - 2, getEventX(span.start));
    const right = Math.min(view.width + 2, getEventX(span.end));
    if (left > view.width) break;
    if (right - left < 4) {
      if (left > mergedRight + 1) {
        drawRect(context, row, mergedLeft, top, mergedRight - mergedLeft, height);
        mergedLeft = left;
      }
      mergedRight = Math.max(right, left + 1.5);
      continue;
    }
    drawRect(context, row, left, top, right - left - 1, height);
    if (row === "kernel") continue;
    if (selectedTask && span.task === selectedTask) {
      context.strokeStyle = resolveColor("cursor");
      context.lineWidth = 2;
      context.strokeRect(left, top, right - left - 1, height);
      context.lineWidth = 1;
    }
    if (height >= 10) drawSpanLabel(context, row, span, [left, right], top + height / 2 + 0.5);
  }
  drawRect(context, row, mergedLeft, top, mergedRight - mergedLeft, height);
}

/** @param {Context} context @param {Lane} lane */
function drawBacklog(context, lane) {
  const bottom = getLaneY(lane, 1);
  const taskHeight = getLaneHeight(lane) / Math.max(4, lane.maxBacklogLength);
  const right = Math.min(view.width, getEventX(trace.legalCount));
  let y = bottom - taskHeight * (findLatestEvent(lane.events, getVisibleRange()[0] - 1)?.backlogLength ?? 0);
  context.beginPath();
  context.moveTo(0, bottom);
  context.lineTo(0, y);
  visitVisibleEvents(lane.events, 1, (event, x) => {
    if (x < GUTTER_WIDTH || x >= right) return;
    context.lineTo(x, y);
    y = bottom - taskHeight * event.backlogLength;
    context.lineTo(x, y);
  });
  context.lineTo(right, y);
  context.lineTo(right, bottom);
  context.fillStyle = resolveColor("backlog");
  context.fill();
}

/** Draws a tick, dot or case badge for each visible event. @param {Context} context @param {Lane} lane */
function drawMarkers(context, lane) {
  const [height, isCore] = [getLaneHeight(lane), lane.role === "core"];
  if (isCore && height < 18) return;
  visitVisibleEvents(lane.events, isCore ? 6 : 2, (event, x, gap) => {
    const color = getEventColor(event);
    const caseLabel = gap >= 14 && event.pollCase.replace("-with-pending", "+");
    if (event.lane !== lane) {
      // A poll is also drawn on its core's lane, next to the slots that it changes.
      if (caseLabel) drawBadge(context, color, caseLabel, x, getLaneY(lane, 0.61));
      return;
    }
    const y = getEventY(event);
    if (gap < 7) {
      if (!isCore) drawRect(context, color, x - 0.5, y - 4, 1.5, 8);
      return;
    }
    if (caseLabel) {
      drawBadge(context, color, caseLabel, x, y);
    } else {
      context.fillStyle = resolveColor(color);
      context.beginPath();
      context.arc(x, y, 3.5, 0, 2 * Math.PI);
      context.fill();
    }
    if (height < (isCore ? 50 : 30) || context.measureText(event.kind).width > gap - 2) return;
    drawMarkerLabel(context, event, x, gap);
  });
}

/** @param {Context} context @param {TimelineEvent} event @param {number} x @param {number} gap */
function drawMarkerLabel(context, event, x, gap) {
  const { kind, lane, task } = event;
  const y = getEventY(event);
  if (kind === "ack") return drawText(context, "text", kind, x - 8, y, "right");
  if (kind === "fin") return drawText(context, "text", kind, x + 8, y);
  drawText(context, "text", kind, x, y - 14, "center");
  const label = [`task ${task}`, task].find((text) => context.measureText(text).width < gap - 8);
  if (task && label && y + 20 <= getLaneY(lane, 1)) drawText(context, "muted", label, x, y + 15, "center");
}

/** Draws the background, backlog and spans of `lane`. @param {Context} context @param {Lane} lane */
function drawLane(context, lane) {
  const [top, height] = [getLaneTop(lane), getLaneHeight(lane)];
  drawRect(context, lane.role === "scheduler" ? "shaded" : "background", 0, top, view.width, height);
  if (lane.maxBacklogLength > 0) drawBacklog(context, lane);
  lane.rows.forEach((spans, row) => drawRow(context, lane, row, spans));
  if (height >= 10) drawRect(context, "border", 0, Math.round(top + height) - 1, view.width, 1);
}

/** @param {Context} context @param {Lane} lane */
function drawLaneName(context, lane) {
  const [top, height, middle] = [getLaneTop(lane), getLaneHeight(lane), getLaneY(lane, 0.5)];
  const background = lane.role === "scheduler" ? "shaded" : "background";
  drawRect(context, lane === view.selectedLane ? "selected" : background, 0, top, GUTTER_WIDTH, height);
  drawRect(context, "border", GUTTER_WIDTH - 1, top, 1, height);
  if (height < 10) return;
  drawRect(context, "border", 0, Math.round(top + height) - 1, GUTTER_WIDTH, 1);
  const isCore = lane.role === "core";
  context.font = isCore ? FONT : `bold ${FONT}`;
  drawText(context, lane.events.length > 0 ? "text" : "muted", lane.name, isCore ? 18 : 10, middle);
  context.font = FONT;
  drawText(context, "muted", lane.location, GUTTER_WIDTH - 7, middle, "right");
}

/** @param {Context} context @param {Lane[]} lanes */
function drawDispatchArrows(context, lanes) {
  const [startIndex, endIndex] = getVisibleRange();
  const cores = lanes.filter((lane) => lane.role === "core" && findLaneAt(getLaneY(lane, 0.5)) === lane);
  const visibleEnds = cores.flatMap(({ arrowEnds }) => {
    const start = bisect(arrowEnds, (event) => event.index < startIndex);
    const end = bisect(arrowEnds, (event) => (event.arrowStart?.index ?? 0) < endIndex);
    return arrowEnds.slice(start, Math.min(end, start + ARROW_COUNT_MAX + 1));
  });
  const selected = trace.events[view.cursor];
  const selectedEnd = selected.core?.arrowEnds.find((end) => end === selected || end.arrowStart === selected);
  /** @param {TimelineEvent} end @param {string} color */
  const drawArrowTo = (end, color) => {
    const { arrowStart: start, core } = end;
    if (!start || !core || !cores.includes(core)) return;
    const y = end.lane === core ? getEventY(end) - 3 : getLaneY(core, 0.42);
    drawArrow(context, color, [getEventX(start.index), getEventY(start)], [getEventX(end.index), y]);
  };
  context.globalAlpha = clamp(12 / visibleEnds.length, 0.25, 0.8);
  if (visibleEnds.length <= ARROW_COUNT_MAX) visibleEnds.forEach((end) => drawArrowTo(end, "dispatch"));
  context.setLineDash([3, 3]);
  for (const event of trace.unackedDispatches) {
    if (!event.core || !cores.includes(event.core)) continue;
    const x = getEventX(event.index);
    drawArrow(context, "dispatch", [x, getEventY(event) + 22], [x, getLaneY(event.core, 0.06)]);
  }
  context.setLineDash([]);
  context.globalAlpha = 1;
  context.lineWidth = 2;
  if (selectedEnd) drawArrowTo(selectedEnd, "cursor");
  context.lineWidth = 1;
}

/** @param {Context} context */
function drawViolation(context) {
  const event = trace.events[trace.legalCount];
  if (!event) return;
  const [x, y] = [getEventX(event.index), getEventY(event)];
  const left = clamp(x, 0, view.width);
  context.globalAlpha = 0.07;
  drawRect(context, "violation", left, RULER_HEIGHT, view.width - left, view.height);
  context.globalAlpha = 1;
  drawRect(context, "violation", x - 1, RULER_HEIGHT, 2, y - RULER_HEIGHT - 22);
  drawRect(context, "violation", x - 1, y + 22, 2, view.height);
  if (!event.core || event.core === event.lane) return;
  const badgeX = x + context.measureText(event.kind).width / 2 + 3;
  drawBadge(context, "violation", event.kind, badgeX, getLaneY(event.core, 0.61));
}

/** @param {Context} context */
function drawCursor(context) {
  const event = trace.events[view.cursor];
  const color = event.index === trace.legalCount ? "violation" : "cursor";
  const x = getEventX(event.index);
  context.globalAlpha = 0.35;
  drawRect(context, color, x - 0.5, RULER_HEIGHT, 1, view.height);
  context.globalAlpha = 1;
  context.strokeStyle = resolveColor(color);
  context.lineWidth = 2;
  context.beginPath();
  context.arc(x, getEventY(event), event.pollCase ? 11 : 7, 0, 2 * Math.PI);
  context.stroke();
  context.lineWidth = 1;
}

/** @param {Context} context */
function drawScrollbar(context) {
  const trackHeight = view.height - RULER_HEIGHT;
  const fraction = trackHeight / view.laneOffsets[trace.lanes.length];
  const top = RULER_HEIGHT + view.scrollTop * fraction;
  if (fraction < 0.999) drawRect(context, "muted", 1, top, 3, Math.max(8, trackHeight * fraction));
}

function drawLanes() {
  const context = resetCanvas("lanes");
  const pinnedLane = findPinnedLane();
  const [firstLane, lastLane] = [RULER_HEIGHT, view.height].map(findScrolledLane);
  const lanes = trace.lanes.slice(firstLane.id, lastLane.id + 1).filter((lane) => lane !== pinnedLane);
  lanes.forEach((lane) => drawLane(context, lane));
  if (view.cursor >= 0) {
    for (const { index } of trace.milestones) {
      drawRect(context, "border", getEventX(index), RULER_HEIGHT, 1, view.height);
    }
    lanes.forEach((lane) => drawMarkers(context, lane));
    if (pinnedLane) drawLane(context, pinnedLane);
    drawDispatchArrows(context, lanes);
    if (pinnedLane) drawMarkers(context, pinnedLane);
    drawViolation(context);
    drawCursor(context);
  }
  drawRect(context, "background", 0, 0, GUTTER_WIDTH, view.height);
  lanes.concat(pinnedLane ?? []).forEach((lane) => drawLaneName(context, lane));
  drawRuler(context);
  drawScrollbar(context);
}
