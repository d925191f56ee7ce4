// Draws a component's time course, the head motion and the component's power spectrum.
import { range } from "../../../../compute/linalg/statistics.ts";
import type { TimeData } from "./data.ts";
import { createSvgElement, getElementById } from "./dom.ts";

// In pixels.
const MARGIN = { left: 48, right: 12, top: 6, bottom: 32, bottomWithoutAxis: 6 };
const TICK_SPACING = 60;
const MIN_LABEL_SPACING = 22;
// Most BOLD signal lies below this frequency.
const REFERENCE_HZ = 0.1;

/** About `count` round values from 0 to `maximum`. */
function computeTicks(maximum: number, count: number): number[] {
  const minStep = maximum / count, power = 10 ** Math.floor(Math.log10(minStep));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= minStep)!;
  return range(Math.floor(maximum / step + 1e-9) + 1).map((index) => Number((index * step).toPrecision(6)));
}

interface Tick {
  readonly value: number;
  readonly label: number;
}

interface Axis {
  readonly domain: number[];
  /** On the x axis, a tick is omitted if its label would overlap an earlier tick's. */
  readonly ticks: Tick[];
  /** An x axis without a title has no tick labels either. */
  readonly title?: string;
}

interface Chart {
  drawCurve(points: number[][], className: string): void;
  /** Fills the area between the curve and y = 0. */
  drawArea(points: number[][], className: string): void;
  drawVerticalLine(x: number, className: string): void;
}

function toTicks(values: number[]): Tick[] {
  return values.map((value) => ({ value, label: value }));
}

function getTickCount(id: string): number {
  return Math.max(2, getElementById(id).getBoundingClientRect().width / TICK_SPACING);
}

/** Clears the SVG element `id`, and draws its axes. */
function createChart(id: string, xAxis: Axis, yAxis: Axis): Chart {
  const svg = getElementById(id), { width, height } = svg.getBoundingClientRect(), { left, top } = MARGIN;
  const right = width - MARGIN.right, bottom = height - (xAxis.title ? MARGIN.bottom : MARGIN.bottomWithoutAxis);
  const createScale = ([min, max]: number[], start: number, end: number) => (value: number): number =>
    start + (end - start) * (value - min) / (max - min || 1);
  const scaleX = createScale(xAxis.domain, left, right), scaleY = createScale(yAxis.domain, bottom, top);
  const drawText = (text: string | number, attributes: Record<string, string | number>): void =>
    svg.append(createSvgElement("text", { "text-anchor": "middle", ...attributes }, String(text)));
  const drawCurve = (points: number[][], className: string): void => {
    const pixels = points.map(([x, y]) => `${scaleX(x)},${scaleY(y)}`).join(" ");
    svg.append(createSvgElement("polyline", { class: className, points: pixels }));
  };
  const drawVerticalLine = (x: number, className: string): void =>
    svg.append(createSvgElement("line", { class: className, x1: scaleX(x), x2: scaleX(x), y1: top, y2: bottom }));

  svg.replaceChildren();
  const tickPositions: number[] = [];
  for (const { value, label } of xAxis.ticks) {
    const x = scaleX(value);
    if (tickPositions.some((position) => Math.abs(position - x) < MIN_LABEL_SPACING)) continue;
    tickPositions.push(x);
    drawVerticalLine(value, "grid");
    if (xAxis.title) drawText(label, { class: "x-tick", x, y: bottom + 14 });
  }
  for (const { value, label } of yAxis.ticks) {
    svg.append(createSvgElement("line", { class: "grid", x1: left, x2: right, y1: scaleY(value), y2: scaleY(value) }));
    drawText(label, { x: left - 5, y: scaleY(value) + 4, "text-anchor": "end" });
  }
  if (xAxis.title) drawText(xAxis.title, { x: (left + right) / 2, y: height - 4 });
  drawText(yAxis.title!, { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` });
  return {
    drawCurve,
    drawArea: (points, className) => drawCurve([[points[0][0], 0], ...points, [points.at(-1)![0], 0]], className),
    drawVerticalLine,
  };
}

/** The x values are rows of the mixing matrix, and the tick labels are the volume numbers of the source files. */
function createVolumeChart(id: string, time: TimeData, yAxis: Axis, hasTitle: boolean): Chart {
  const { volumeNumbers, runStarts, outlierRows, tr } = time, rows = range(volumeNumbers.length);
  const step = computeTicks(rows.length, getTickCount(id))[1];
  const ticks = [0, ...runStarts, ...rows.filter((row) => volumeNumbers[row] % step === 0)]
    .map((row) => ({ value: row, label: volumeNumbers[row] }));
  const title = `Volume of the source file, from 1${tr ? ` (TR ${Number(tr.toPrecision(4))} s)` : ""}`;
  const chart = createChart(id, { domain: [0, rows.length - 1], ticks, title: hasTitle ? title : undefined }, yAxis);
  for (const row of outlierRows) chart.drawVerticalLine(row, "outlier");
  for (const row of runStarts) chart.drawVerticalLine(row - 0.5, "boundary");
  return chart;
}

function drawTimeCourse(time: TimeData, componentIndex: number): void {
  const values = time.timeCourses[componentIndex].map((value) => value / 100);
  const step = computeTicks(Math.max(1, ...values.map(Math.abs)), 3)[1];
  const domain = [Math.min(-step, ...values), Math.max(step, ...values)];
  createVolumeChart("time-course", time, { domain, ticks: toTicks([-step, 0, step]), title: "SD" }, !time.displacement)
    .drawCurve(values.map((value, row) => [row, value]), "line");
}

function drawDisplacement(time: TimeData, displacement: number[]): void {
  const maximum = Math.max(0.2, ...displacement), ticks = toTicks([0, computeTicks(maximum, 4).at(-1)!]);
  createVolumeChart("motion", time, { domain: [0, maximum], ticks, title: "FD (mm)" }, true)
    .drawArea(displacement.map((value, row) => [row, value]), "motion");
}

function drawSpectrum(spectrum: number[], tr?: number): void {
  const nyquist = 0.5 / (tr ?? 1), references = tr && nyquist >= REFERENCE_HZ ? [REFERENCE_HZ] : [];
  const chart = createChart(
    "spectrum",
    {
      domain: [0, nyquist],
      ticks: toTicks([...references, ...computeTicks(nyquist, getTickCount("spectrum"))]),
      title: `Frequency (${tr ? "Hz" : "cycles per volume"})`,
    },
    { domain: [0, 1], ticks: toTicks([0, 0.5, 1]), title: "Power / peak" },
  );
  for (const frequency of references) chart.drawVerticalLine(frequency, "boundary");
  chart.drawArea(spectrum.map((power, bin) => [nyquist * (bin + 1) / spectrum.length, power / 1000]), "power");
}

export function drawCharts(time: TimeData, componentIndex: number): void {
  drawTimeCourse(time, componentIndex);
  if (time.displacement) drawDisplacement(time, time.displacement);
  drawSpectrum(time.spectra[componentIndex], time.tr);
}
