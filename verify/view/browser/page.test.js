// Tests the page of `twinslot view` in Chromium. `.ci/browser` sets TWINSLOT and CHROMIUM.
/* global document, requestAnimationFrame, CanvasRenderingContext2D, calls */
/* global trace, view, getEventX, getEventY, getLaneTop, getVisibleRange -- defined by the page */

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { env } from "node:process";
import { after, test } from "node:test";
import { URL, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const directory = mkdtempSync(join(tmpdir(), "twinslot-view-"));
const browser = await chromium.launch({ executablePath: env.CHROMIUM, args: ["--disable-quic"] });
after(async () => {
  await browser.close();
  rmSync(directory, { recursive: true });
});

function readTrace(name) {
  const text = readFileSync(new URL(`../../../traces/${name}.jsonl`, import.meta.url), "utf8");
  return text.trim().split("\n").map((line) => JSON.parse(line));
}

/** Builds a trace on 108 cores whose last event completes a task before any poll shows its fin. */
function buildLongTrace(roundCount) {
  const lines = [{ twinslot: 1, clusters: 36, schedulers: 4, records: ["cores", "release"] }];
  const cores = Array.from({ length: 108 }, (_, core) => (
    { core, thread: (core < 36 ? core : (core - 36) >> 1) % 4 }
  ));
  for (let token = 0; token < roundCount; token++) {
    for (const ev of ["dispatch", "ack", "fin", "poll", "complete", "release"]) {
      lines.push(...cores.map((ids) => ({ ev, ...ids, token, task: 108 * token + ids.core, cond: "fin" })));
    }
  }
  const lastTask = { ...cores[107], token: roundCount, task: 1e6 };
  return [...lines, { ev: "dispatch", ...lastTask }, { ev: "complete", ...lastTask }];
}

/** Opens the page of a trace. Any script error, console message or request fails the test. */
async function openPage(t, lines, name = "trace.jsonl") {
  writeFileSync(join(directory, name), lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  const result = spawnSync(env.TWINSLOT, ["view", name, "-o", "page.html"], { cwd: directory });
  assert.equal(result.status, lines.length > 1 ? 0 : 3, `exit code; stderr: ${result.stderr}`);
  const url = pathToFileURL(join(directory, "page.html")).href;
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, offline: true });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => errors.push(message.text()));
  page.on("request", (request) => request.url() === url || errors.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  await waitForFrame(page);
  return page;
}

function waitForFrame(page) {
  return page.evaluate(() => new Promise(requestAnimationFrame));
}

async function pressKeys(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  await waitForFrame(page);
}

function getCells(page, row) {
  return page.locator(`${row} td`).allTextContents();
}

async function getSelectedLine(page) {
  return Number((await getCells(page, "#events .current"))[0]);
}

/** Returns the screen coordinates of the event on `line`. */
function locateEvent(page, line) {
  return page.evaluate((line) => {
    const event = trace.events.find((event) => event.line === line);
    return [getEventX(event.index), getEventY(event) + document.getElementById("lanes").offsetTop];
  }, line);
}

/** Presses `key`, and returns the texts and the number of rectangles drawn in the next frame. */
async function recordFrame(page, key) {
  await page.evaluate(() => {
    const prototype = CanvasRenderingContext2D.prototype;
    globalThis.originals ??= { fillText: prototype.fillText, fillRect: prototype.fillRect };
    globalThis.calls = { fillText: [], fillRect: [] };
    for (const name of Object.keys(calls)) {
      prototype[name] = function (...values) {
        calls[name].push(values[0]);
        globalThis.originals[name].apply(this, values);
      };
    }
  });
  await pressKeys(page, key);
  return page.evaluate(() => ({ texts: calls.fillText, rectCount: calls.fillRect.length }));
}

test("page opens at violation with model state", async (t) => {
  const page = await openPage(t, readTrace("faults/d-clears-state"));
  assert.equal(await page.innerText("#property"), "Line 15 violates dispatch-after-ack");
  assert.equal(await getSelectedLine(page), 15);
  assert.equal(await page.innerText("#state-title"), "Model state before line 15");
  assert.deepEqual(await getCells(page, "#cores"), ["core 1", "1 #1", "empty", "fin\u00a0#0", "held"]);
  const { texts } = await recordFrame(page, "v");
  for (const text of ["scheduler 0", "core 1", "task 0, token 0", "C", "D+", "violation"]) {
    assert.ok(texts.includes(text), `${text} is not drawn`);
  }
});

test("keys move cursor and update state panel", async (t) => {
  const page = await openPage(t, readTrace("faults/d-clears-state"));
  await pressKeys(page, "ArrowLeft", "ArrowLeft", "ArrowLeft", "ArrowLeft");
  assert.deepEqual(await getCells(page, "#cores"), ["core 1", "0 #0", "1 #1", "ack\u00a0#0", "held"]);
  const moves = [
    ["[", 5], ["[", 4], ["Shift+ArrowRight", 6], ["Home", 2], ["ArrowLeft", 2], ["ArrowDown", 3],
    ["End", 15], ["PageUp", 2], ["v", 15],
  ];
  for (const [key, expectedLine] of moves) {
    await pressKeys(page, key);
    assert.equal(await getSelectedLine(page), expectedLine, `after ${key}`);
  }
  await pressKeys(page, "?");
  assert.match(await page.innerText("#help[open]"), /Previous or next event/);
});

test("pointer hovers, selects, pans and zooms", async (t) => {
  const page = await openPage(t, readTrace("faults/d-clears-state"));
  const [x, y] = await locateEvent(page, 10);
  await page.mouse.move(x, y);
  assert.match(await page.innerText("#tooltip"), /line 10: scheduler 0 polls core 1 .*case C/);
  await page.mouse.click(x, y);
  await waitForFrame(page);
  assert.equal(await getSelectedLine(page), 10);
  await page.mouse.down();
  await page.mouse.move(x - 100, y);
  await page.mouse.up();
  assert.equal(Math.round((await locateEvent(page, 10))[0] - x), -100);
  const scale = await page.evaluate(() => view.scale);
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -100);
  await page.waitForFunction((scale) => view.scale > scale, scale);
});

test("unfinished trace opens at end with pending steps", async (t) => {
  const page = await openPage(t, readTrace("examples/one-task").slice(0, 5));
  assert.equal(await getSelectedLine(page), 5);
  assert.equal(await page.innerText("#pending-steps"), "core 1 must write the fin of token 1 (task 0)");
  assert.ok(await page.isHidden("#violation"));
});

test("failed run opens at error with pending steps", async (t) => {
  const prefix = readTrace("examples/one-task").slice(0, 5);
  const polls = Array(100).fill({ ev: "poll", thread: 0, core: 1, token: 1, cond: "ack" });
  const suffix = [{ ev: "arrive", thread: 0 }, { ev: "settle", thread: 0 }, { ev: "end", status: "failed" }];
  const page = await openPage(t, [...prefix, { ev: "error", code: 100 }, ...polls, ...suffix]);
  const expectedCells = ["6", "watchdog", "fails the run with error 100"];
  assert.deepEqual(await getCells(page, "#events .current"), expectedCells);
  assert.equal(await page.innerText("#pending-steps"), "core 1 must write the fin of token 1 (task 0)");
});

test("timestamped trace uses time axis and labels spans", async (t) => {
  const addTime = (line, index) => ({ ...line, ns: index < 5 ? index : 1000 * index });
  const page = await openPage(t, readTrace("examples/one-task").map(addTime));
  const getGap = async (line) => (await locateEvent(page, line + 1))[0] - (await locateEvent(page, line))[0];
  assert.ok((await getGap(5)) > 1000 * (await getGap(4)));
  const { texts } = await recordFrame(page, "t");
  assert.equal(Math.round(await getGap(5)), Math.round(await getGap(4)));
  for (const text of ["terminal close", "release tail: 0 released, 1 elided"]) {
    assert.ok(texts.includes(text), `${text} is not drawn`);
  }
});

test("trace without legal events accepts all keys", async (t) => {
  const [header] = readTrace("examples/one-task");
  const cases = [[[], "at the start"], [[{ ev: "fin", core: 9, token: 1, ns: 5 }], "before line 2"]];
  for (const [events, titleSuffix] of cases) {
    const page = await openPage(t, [header, ...events]);
    await pressKeys(page, ..."wsadfctvnp[]", "ArrowRight", "ArrowDown", "End", "Shift+ArrowLeft");
    await page.mouse.click(400, 200);
    assert.equal(await page.innerText("#state-title"), `Model state ${titleSuffix}`);
  }
});

test("trace strings are not parsed as markup", async (t) => {
  const image = "<img src=x onerror=console.log(1)>";
  const fault = `</script><script>console.log(2)</script><!--<script>${image}`;
  const [header, ...events] = readTrace("faults/d-clears-state");
  const page = await openPage(t, [{ ...header, fault, engine: image }, ...events], image);
  assert.equal(await page.innerText("#title"), image);
  assert.ok((await page.innerText("#notes")).includes(fault));
  assert.deepEqual([await page.locator("img").count(), await page.locator("script").count()], [0, 2]);
});

test("large trace draws only visible events", async (t) => {
  const lines = buildLongTrace(155);
  const page = await openPage(t, lines);
  assert.equal(await page.innerText("#totals"), "100,442 events, 108 cores");
  assert.equal(await getSelectedLine(page), lines.length);
  assert.equal((await getCells(page, "#cores .current"))[0], "core 107");
  const zoomed = await recordFrame(page, "v");
  assert.ok(zoomed.texts.includes("core 107") && zoomed.texts.includes("scheduler 3"));
  assert.ok(zoomed.rectCount < 500, `${zoomed.rectCount} rectangles`);

  await pressKeys(page, "c");
  const fitted = await recordFrame(page, "f");
  assert.deepEqual(await page.evaluate(() => getVisibleRange()), [0, 100_442]);
  assert.ok(await page.evaluate(() => trace.lanes.every((lane) => getLaneTop(lane) < view.height)));
  assert.ok(fitted.rectCount < 50_000, `${fitted.rectCount} rectangles`);

  await pressKeys(page, "/", ..."task 12", "Enter");
  assert.equal(await page.innerText("#matches"), "4 matches");
  assert.equal((await getCells(page, "#events .current"))[2], "dispatches task 12 to core 12 with token 0");
  await pressKeys(page, "n");
  assert.equal((await getCells(page, "#events .current"))[1], "core 12");
});
