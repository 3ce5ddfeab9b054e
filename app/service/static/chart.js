// The scores of a study's trials over time.

import { score } from "./dom.js";

const MARGIN = { left: 60, right: 24, top: 10, bottom: 24 };
const TICKS = [0, 0.25, 0.5, 0.75, 1];

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

/** `trials` come best first, so a lower rank is better whichever way the metric runs. */
export function drawChart(svg, trials, seconds) {
  const points = trials.map((trial, rank) => ({ ...trial, rank })).sort((a, b) => a.trial - b.trial);
  const records = [];
  for (const point of points) if (point.rank < (records.at(-1)?.rank ?? Infinity)) records.push(point);

  // The worst tenth is left off, since one wild trial would flatten the rest.
  const shown = trials.slice(0, Math.max(records[0].rank + 1, Math.ceil(0.9 * trials.length)));
  const [low, high] = [shown[0].score_mean, shown.at(-1).score_mean].sort((a, b) => a - b);
  const pad = 0.06 * (high - low || Math.abs(high) || 1);
  const [bottom, span, end] = [low - pad, high - low + 2 * pad, Math.max(seconds, points.at(-1).elapsed)];
  const { width, height } = svg.getBoundingClientRect();
  const x = (time) => MARGIN.left + (time / end) * (width - MARGIN.left - MARGIN.right);
  const y = (value) => height - MARGIN.bottom - ((value - bottom) / span) * (height - MARGIN.top - MARGIN.bottom);

  const axes = TICKS.flatMap((share) => {
    const [value, time] = [bottom + share * span, share * end];
    return [
      shape("line", { x1: x(0), x2: x(end), y1: y(value), y2: y(value) }),
      shape("text", { x: x(0) - 8, y: y(value) + 4, "text-anchor": "end" }, score(value)),
      shape("text", { x: x(time), y: height - 4, "text-anchor": "middle" }, `${time.toFixed(end < 8 ? 1 : 0)} s`),
    ];
  });
  const dots = shown.map((trial) => shape("circle", { cx: x(trial.elapsed), cy: y(trial.score_mean), r: 3 }));
  const steps = records.map((record) => `H${x(record.elapsed)}V${y(record.score_mean)}`).join("");
  const line = shape("path", { d: `M${x(records[0].elapsed)},${y(records[0].score_mean)}${steps}H${x(end)}` });
  svg.replaceChildren(...axes, ...dots, line);
}
