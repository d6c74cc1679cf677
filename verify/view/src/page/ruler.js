// Draws the axis above the lanes, with a badge for each milestone and for the violation.

/** @param {number} ns @param {number} precisionNs The smallest difference that must be visible. */
function formatDuration(ns, precisionNs = 1) {
  const unitIndex = clamp(Math.floor(Math.log10(Math.max(1, ns)) / 3), 0, 3);
  const digitCount = clamp(3 * unitIndex - Math.floor(Math.log10(precisionNs)), 0, 9);
  return `${(ns / 1000 ** unitIndex).toFixed(digitCount)} ${["ns", "µs", "ms", "s"][unitIndex]}`;
}

/** @param {Context} context @returns {number[]} The x coordinate of each badge. */
function drawMilestones(context) {
  const events = [...trace.milestones, ...trace.events.slice(trace.legalCount, trace.legalCount + 1)];
  // Right to left, so that badges which would overlap keep their order.
  let maxX = view.width;
  return events.filter((event) => getEventX(event.index) <= view.width).reverse().map((event) => {
    const label = event.index === trace.legalCount ? "violation" : event.kind;
    const halfWidth = context.measureText(label).width / 2 + 5;
    const x = Math.min(maxX - halfWidth, getEventX(event.index));
    drawBadge(context, getEventColor(event), label, x, 11);
    maxX = x - halfWidth;
    return x;
  });
}

/** @param {Context} context */
function drawRuler(context) {
  drawRect(context, "background", 0, 0, view.width, RULER_HEIGHT);
  const badgeXs = drawMilestones(context);
  const minStride = Math.max(1, (view.isTimeAxis ? 110 : 50) / view.scale);
  const decade = 10 ** Math.floor(Math.log10(minStride));
  const stride = decade * ([1, 2, 5].find((factor) => factor * decade >= minStride) ?? 10);
  // The first event is usually on line 2, and the ticks should be at round line numbers.
  const origin = view.isTimeAxis ? 0 : -2;
  const firstTick = Math.max(0, Math.ceil((view.left - origin) / stride));
  for (let tick = 0; tick <= getPlotWidth() / (stride * view.scale); tick++) {
    const position = origin + (firstTick + tick) * stride;
    const x = GUTTER_WIDTH + (position - view.left) * view.scale;
    const label = view.isTimeAxis ? formatDuration(position, stride) : trace.events[position]?.line;
    if (!label || x < GUTTER_WIDTH + 16 || badgeXs.some((badgeX) => Math.abs(badgeX - x) < 48)) continue;
    drawText(context, "muted", `${label}`, x, 11, "center");
    drawRect(context, "muted", x, RULER_HEIGHT - 5, 1, 4);
  }
  drawRect(context, "background", 0, 0, GUTTER_WIDTH, RULER_HEIGHT);
  drawText(context, "muted", view.isTimeAxis ? "time" : "line", GUTTER_WIDTH - 7, 11, "right");
  drawRect(context, "border", 0, RULER_HEIGHT - 1, view.width, 1);
}
