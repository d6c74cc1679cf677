// Colors and drawing primitives. A `color` parameter is the name of a variable in page.css.

/** @typedef {CanvasRenderingContext2D} Context */

const FONT = "11px system-ui, sans-serif";

/** @type {Map<string, string>} */
const colorCache = new Map();

/** @param {string} color */
function resolveColor(color) {
  const value = colorCache.get(color) ?? getComputedStyle(document.body).getPropertyValue(`--${color}`);
  colorCache.set(color, value);
  return value;
}

/** Clears the canvas `id`, and returns a context that draws in CSS pixels. @param {string} id */
function resetCanvas(id) {
  const canvas = /** @type {HTMLCanvasElement} */ (getElement(id));
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = /** @type {Context} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.font = FONT;
  context.textBaseline = "middle";
  drawRect(context, "background", 0, 0, canvas.clientWidth, canvas.clientHeight);
  return context;
}

/**
 * @param {Context} context @param {string} color
 * @param {number} x @param {number} y @param {number} width @param {number} height
 */
function drawRect(context, color, x, y, width, height) {
  context.fillStyle = resolveColor(color);
  context.fillRect(x, y, width, height);
}

/**
 * @param {Context} context @param {string} color @param {string} text
 * @param {number} x @param {number} y @param {CanvasTextAlign} align
 */
function drawText(context, color, text, x, y, align = "left") {
  context.fillStyle = resolveColor(color);
  context.textAlign = align;
  context.fillText(text, x, y);
}

/** @param {Context} context @param {string} color @param {string} text @param {number} x @param {number} y */
function drawBadge(context, color, text, x, y) {
  const width = context.measureText(text).width + 7;
  context.fillStyle = resolveColor(color);
  context.beginPath();
  context.roundRect(x - width / 2, y - 7, width, 14, 3);
  context.fill();
  drawText(context, "background", text, x, y + 0.5, "center");
}

/** @param {Context} context @param {string} color @param {number[]} start @param {number[]} end */
function drawArrow(context, color, [startX, startY], [x, y]) {
  const angle = Math.atan2(y - startY, x - startX);
  context.strokeStyle = context.fillStyle = resolveColor(color);
  context.beginPath();
  context.moveTo(startX, startY);
  context.lineTo(x, y);
  context.stroke();
  context.beginPath();
  context.moveTo(x, y);
  for (const barbAngle of [angle - 0.4, angle + 0.4]) {
    context.lineTo(x - 8 * Math.cos(barbAngle), y - 8 * Math.sin(barbAngle));
  }
  context.fill();
}

/** @type {Record<string, string>} */
const COLORS_BY_KIND = {
  dispatch: "dispatch", ack: "kernel", fin: "kernel", error: "violation",
  complete: "complete", release: "release", elide: "release",
};

/** @param {TimelineEvent} event */
function getEventColor({ index, kind, pollCase }) {
  if (index === trace.legalCount) return "violation";
  return pollCase ? `case-${pollCase}` : COLORS_BY_KIND[kind] ?? "muted";
}
