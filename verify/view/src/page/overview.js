// Draws the chart above the lanes: the number of busy cores over the whole trace, and the visible range.

/** The number of occupied running slots after each event. */
const busyCounts = new Int32Array(trace.events.length + 1);
for (const span of trace.cores.flatMap((core) => core.rows.get("running") ?? [])) {
  busyCounts[span.start] += 1;
  busyCounts[span.end] -= 1;
}
for (let index = 1; index < busyCounts.length; index++) busyCounts[index] += busyCounts[index - 1];
const maxBusyCount = busyCounts.reduce((max, count) => Math.max(max, count), 0);

/** @param {number} x */
function getOverviewPositionAt(x) {
  return ((x - GUTTER_WIDTH) / getPlotWidth()) * getAxisLength();
}

function drawOverview() {
  const context = resetCanvas("overview");
  const height = getElement("overview").clientHeight - 1;
  /** @param {number} position */
  const getX = (position) => GUTTER_WIDTH + clamp(position / getAxisLength(), 0, 1) * getPlotWidth();
  const [left, right] = [getX(view.left), getX(getPositionAt(view.width))];
  drawRect(context, "selected", left, 0, right - left, height);
  context.beginPath();
  context.moveTo(GUTTER_WIDTH, height);
  for (let [x, index] = [GUTTER_WIDTH, 0]; x <= view.width; x++) {
    // Plots the maximum within each pixel, since sampling would alias.
    let peak = busyCounts[index - 1] ?? 0;
    const end = getOverviewPositionAt(x + 1);
    for (; index < trace.events.length && getPosition(index) < end; index++) {
      peak = Math.max(peak, busyCounts[index]);
    }
    context.lineTo(x, height - ((height - 8) * peak) / Math.max(1, maxBusyCount));
  }
  context.lineTo(view.width, height);
  context.fillStyle = resolveColor("running");
  context.fill();
  context.strokeStyle = resolveColor("cursor");
  context.strokeRect(Math.min(left, view.width - 4), 0.5, Math.max(3, right - left - 1), height - 1);
  if (view.cursor >= 0) drawRect(context, "cursor", getX(getPosition(view.cursor)) - 1, 0, 1, height);
  const { violation } = trace.summary;
  if (violation) drawRect(context, "violation", getX(getPosition(violation.index)) - 2, 0, 2, height);
  drawText(context, "muted", `busy cores, 0 to ${maxBusyCount}`, GUTTER_WIDTH - 7, height / 2, "right");
  drawRect(context, "border", 0, height, view.width, 1);
}
