// The scores of a study's trials over time.

import { score, seconds } from "./figures.js";

const MARGIN = { left: 64, right: 24, top: 12, bottom: 28 };
const TICKS = [0, 0.25, 0.5, 0.75, 1];
const SHOWN_SHARE = 0.9; // The worst tenth is left off, since one wild trial would flatten the rest.

/** `trials` come best first. `elapsed` is the study's time so far. */
export function drawChart(svg, trials, elapsed) {
  svg.ariaLabel = "No scores yet.";
  if (!trials.length) return svg.replaceChildren();
  const records = recordsOf(trials);
  const [first, top] = [records[0], records.at(-1)];
  const shown = trials.slice(0, Math.max(trials.indexOf(first) + 1, Math.ceil(SHOWN_SHARE * trials.length)));
  const [low, high] = range(shown[0].score_mean, shown.at(-1).score_mean);
  const end = trials.reduce((latest, trial) => Math.max(latest, trial.elapsed), elapsed);

  const { width, height } = svg.getBoundingClientRect();
  const x = scale([0, end], [MARGIN.left, width - MARGIN.right]);
  const y = scale([low, high], [height - MARGIN.bottom, MARGIN.top]);

  const axes = TICKS.flatMap((share) => {
    const [value, time] = [low + share * (high - low), share * end];
    return [
      shape("line", { x1: x(0), x2: x(end), y1: y(value), y2: y(value) }),
      shape("text", { x: x(0) - 8, y: y(value) + 4, "text-anchor": "end" }, score(value)),
      shape("text", { x: x(time), y: height - 4, "text-anchor": "middle" }, seconds(time)),
    ];
  });
  const dots = shown.map((trial) => shape("circle", { cx: x(trial.elapsed), cy: y(trial.score_mean), r: 3 }));
  const steps = records.map((record) => `H${x(record.elapsed)}V${y(record.score_mean)}`).join("");
  const line = shape("path", { d: `M${x(first.elapsed)},${y(first.score_mean)}${steps}H${x(end)}` });
  svg.replaceChildren(...axes, ...dots, line);
  svg.ariaLabel = `The top score goes from ${score(first.score_mean)} to ${score(top.score_mean)} in ${seconds(end)}.`;
}

/** The trials that led the search when they ended, earliest first. Each came before every better one. */
function recordsOf(trials) {
  const records = [];
  for (const trial of trials) if (!records.length || trial.trial < records[0].trial) records.unshift(trial);
  return records;
}

/** Lowest first, and never empty. */
function range(one, other) {
  if (one === other) return [one - (Math.abs(one) || 1) / 10, one];
  return [Math.min(one, other), Math.max(one, other)];
}

function scale([low, high], [start, end]) {
  return (value) => start + ((value - low) / (high - low)) * (end - start);
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}
