// Draws a job's rows (ChartData in chart_data.py) on each <canvas data-chart>, with Chart.js.
// report.html inlines this file, so it imports nothing.

const PHASES = {
  baseline: "Baseline",
  initial: "Initial phase",
  finishing: "Finishing",
  search: "Search",
  export: "INT8 fine-tuning",
};
const root = document.documentElement;
const colour = (name) => getComputedStyle(root).getPropertyValue(`--${name}`).trim();
const formatter = (options) => new Intl.NumberFormat("en", options).format;

export const plain = formatter({ maximumSignificantDigits: 4 });
export const percent = formatter({ style: "percent", maximumFractionDigits: 2 });
const bytes = (value) => (value < 1e6 ? `${plain(value / 1e3)} kB` : `${plain(value / 1e6)} MB`);
const milliseconds = (value) => (value < 1 ? `${plain(value * 1e3)} µs` : `${plain(value)} ms`);
export const embeddedData = (page = document) => JSON.parse(page.getElementById("chart-data").textContent);

const series = (label, data, tone) => ({
  label,
  data,
  borderColor: colour(tone),
  backgroundColor: colour(tone),
});

/** No screen can show more points than this. Each stretch keeps its extremes, so spikes survive. */
function thinned(points, stretches = 500) {
  if (points.length <= 2 * stretches) return points;
  const scored = points.filter((point) => point.y !== null);
  const length = Math.ceil(scored.length / stretches);
  const kept = new Set([scored[0], scored.at(-1)]);
  for (let start = 0; start < scored.length; start += length) {
    const stretch = scored.slice(start, start + length).sort((a, b) => a.y - b.y);
    kept.add(stretch[0]).add(stretch.at(-1));
  }
  return scored.filter((point) => kept.has(point));
}

export function line(label, points, tone, more = {}) {
  const data = thinned(points);
  const pointRadius = data.length > 80 ? 0 : 2;
  return {
    ...series(label, data, tone),
    showLine: true,
    borderWidth: 1.5,
    pointRadius,
    clip: 4,
    order: 2,
    ...more,
  };
}

function marks(label, data, tone, pointStyle, more = {}) {
  const pointRadius = data.length > 200 ? 2 : 5;
  return {
    ...series(label, data, tone),
    pointStyle,
    pointRadius,
    pointHoverRadius: 7,
    borderWidth: 2,
    clip: 12,
    order: 1,
    ...more,
  };
}

// Shades the phases behind the data, and rules the reference levels across it.
const guides = {
  id: "guides",
  beforeDatasetsDraw({ ctx, chartArea: area, scales: { x, y }, config }) {
    const { bands, levels } = config.options.guides;
    ctx.save();
    ctx.textBaseline = "middle";
    ctx.font = `11px ${Chart.defaults.font.family}`;
    for (const { label, from, to, shaded } of bands) {
      const [left, right] = [x.getPixelForValue(from), x.getPixelForValue(to)];
      ctx.fillStyle = colour("sunken");
      if (shaded) ctx.fillRect(left, area.top, right - left, area.height);
      ctx.fillStyle = colour("muted");
      if (ctx.measureText(label).width + 10 < right - left) ctx.fillText(label, left + 6, area.top + 10);
    }
    for (const { label, value, tone, dash, below, side } of levels) {
      const at = y.getPixelForValue(value);
      ctx.strokeStyle = ctx.fillStyle = colour(tone);
      ctx.setLineDash(dash);
      ctx.stroke(new Path2D(`M${area.left} ${at}H${area.right}`));
      ctx.textAlign = side;
      ctx.fillText(label, side === "left" ? area.left + 6 : area.right - 6, at + (below ? 10 : -9));
    }
    ctx.restore();
  },
};

/** Draw or redraw one chart. `x` and `y` are Chart.js scales, each with a `format` for values. */
export function plot(canvas, { sets, x, y, bands = [], levels = [], legend = true }) {
  const datasets = sets.filter((set) => set.data.some((point) => point.y !== null));
  canvas.closest("figure").hidden = !datasets.length;
  const axis = ({ format = plain, name, ticks, ...more }) => ({
    type: "linear",
    title: { display: Boolean(name), text: name, color: colour("muted"), padding: 0 },
    ticks: { callback: format, maxTicksLimit: 7, maxRotation: 0, color: colour("muted"), ...ticks },
    grid: { color: `${colour("line")}99` },
    border: { display: false },
    ...more,
  });
  const values = levels.map((level) => level.value);
  const span = values.length ? { suggestedMin: Math.min(...values), suggestedMax: Math.max(...values) } : {};
  const label = ({ dataset, raw }) =>
    `${dataset.label}: ${(y.format ?? plain)(raw.y)}${raw.note ? ` (${raw.note})` : ""}`;
  const options = {
    animation: false,
    parsing: false,
    maintainAspectRatio: false,
    layout: { padding: { right: 10 } },
    devicePixelRatio: Math.max(2, devicePixelRatio), // sharp on paper too
    interaction: { mode: "nearest", intersect: false },
    // One width for every y axis keeps stacked charts' epochs in line.
    scales: {
      x: axis(x),
      y: axis({ grace: "8%", afterFit: (scale) => (scale.width = Math.max(scale.width, 58)), ...span, ...y }),
    },
    guides: { bands, levels },
    plugins: {
      legend: {
        display: legend,
        align: "end",
        labels: { usePointStyle: true, boxHeight: 7, color: colour("text") },
      },
      tooltip: {
        usePointStyle: true,
        callbacks: { label, title: ([{ raw }]) => `${x.name} ${(x.format ?? plain)(raw.x)}` },
      },
    },
  };
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const chart = Chart.getChart(canvas);
  if (!chart) return new Chart(canvas, { type: "scatter", data: { datasets }, options, plugins: [guides] });
  Object.assign(chart, { data: { datasets }, options }).update();
  return chart;
}

/** Call `redraw` when the colours change. Paper is light, and has every fold open. */
export function onRestyle(redraw) {
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  let closed = [];
  const setPrinting = (printing) => () => {
    if (printing) closed = document.querySelectorAll("details:not([open])");
    for (const fold of closed) fold.open = printing;
    root.classList.toggle("printing", printing);
    redraw();
  };
  addEventListener("beforeprint", setPrinting(true));
  addEventListener("afterprint", setPrinting(false));
}

/** Place epochs and steps on one axis of epochs, and find where each phase lies on it. */
function timeline(data, withBaseline) {
  const epochs = [];
  const ends = new Map();
  let at = 0;
  for (const epoch of data.epochs) {
    if (epoch.phase === "baseline" && !withBaseline) continue;
    at += epoch.fraction;
    epochs.push({ ...epoch, x: at });
    ends.set(epoch.phase, at);
  }
  const start = ends.get("baseline") ?? 0;
  const steps = data.steps.map((step) => ({ ...step, x: start + step.total_epochs }));
  const bands = [...ends].map(([phase, to], order, all) => ({
    label: PHASES[phase] ?? phase,
    from: all[order - 1]?.[1] ?? 0,
    to,
    shaded: phase === "initial" || phase === "export",
  }));
  return {
    epochs,
    steps,
    bands,
    x: { name: "Epoch", min: 0, max: Math.max(1, Math.ceil(at - 1e-6)), ticks: { includeBounds: false } },
  };
}

function scoreAxis({ scale }) {
  const format = scale.is_percentage ? percent : plain;
  const level = (name, value, tone, look) => ({
    label: `${name} ${format(value)}`,
    value,
    tone,
    dash: [6, 4],
    ...look,
  });
  const below = scale.threshold <= scale.baseline;
  // A search starts near the baseline and ends near the threshold, so each label takes the other end.
  const levels = [];
  if (scale.baseline !== null)
    levels.push(level("Baseline", scale.baseline, "muted", { dash: [2, 3], below: !below, side: "right" }));
  if (scale.threshold !== null) levels.push(level("Threshold", scale.threshold, "bad", { below, side: "left" }));
  if (scale.search_threshold !== scale.threshold) {
    levels.push(level("For the search", scale.search_threshold, "unsure", { below: !below, side: "left" }));
  }
  return { y: { format }, levels };
}

const pointsOf = (rows, key, x = "x") => rows.map((row) => ({ x: row[x], y: row[key] }));

function stepMarks(steps, key) {
  const where = (passed) =>
    steps
      .filter((step) => step.passed === passed && !step.stopped && step[key] !== null)
      .map((step) => ({ x: step.x, y: step[key], note: `step ${step.index}, rate ${percent(step.rate)}` }));
  return [marks("Passed", where(true), "good", "circle"), marks("Failed", where(false), "bad", "crossRot")];
}

function rateChart({ epochs, steps, bands, x }) {
  const reduced = steps
    .filter((step, order) => step.step < steps[order - 1]?.step)
    .map((step) => ({ x: step.x, y: step.rate, note: `the step is now ${percent(step.step)}` }));
  const rates = epochs.length && (steps.length || epochs.at(-1).rate) ? [{ x: 0, y: epochs[0].rate }] : [];
  if (rates.length) rates.push(...pointsOf(epochs, "rate"));
  const ring = { backgroundColor: "transparent", pointRadius: 10, pointHoverRadius: 11, borderWidth: 1.5 };
  const sets = [
    line("Rate", rates, "busy", { stepped: "after", pointRadius: 0, pointStyle: "line" }),
    ...stepMarks(steps, "rate"),
    marks("Step reduced", reduced, "other", "rectRot", ring),
  ];
  return { sets, x, y: { format: percent, min: 0, max: 1 }, bands };
}

function frontierChart(data) {
  const measured = (model) =>
    model ? [{ x: model.latency_ms, y: model.validation, note: model.precision }] : [];
  const passing = data.frontier
    .filter((point) => point.latency_ms !== null)
    .map((point) => ({
      x: point.latency_ms,
      y: point.validation,
      note: `rate ${percent(point.rate)}, ${point.precision}`,
    }));
  const sets = [
    marks("Baseline", measured(data.baseline), "muted", "rect", { pointRadius: 7 }),
    marks("Passed", passing, "busy", "circle", { pointRadius: 4 }),
    marks("Delivered", measured(data.delivered), "good", "triangle", { pointRadius: 8, order: 0 }),
  ];
  const { y, levels } = scoreAxis(data);
  const thresholds = levels.slice(1).map((level) => ({ ...level, side: "right" })); // the baseline is a point here
  return { sets, x: { name: "Latency", format: milliseconds, min: 0 }, y, levels: thresholds };
}

function byRound({ rounds }, label, key, more) {
  const x = { name: "Round", ticks: { precision: 0 } };
  return { sets: [line(label, pointsOf(rounds, key, "index"), "busy")], x, y: {}, legend: false, ...more };
}

function byEpoch({ epochs, bands, x }, label, key, y) {
  return { sets: [line(label, pointsOf(epochs, key), "busy")], x, y, bands, legend: false };
}

const CHARTS = {
  score: (data, { epochs, steps, bands, x }) => ({
    sets: [
      line("After an epoch", pointsOf(epochs, "metric"), "busy", { pointStyle: "line" }),
      ...stepMarks(steps, "metric"),
    ],
    x,
    bands,
    ...scoreAxis(data),
  }),
  rate: (data, course) => rateChart(course),
  loss: (data, course) => byEpoch(course, "Loss", "loss", {}),
  stepSize: (data, course) => byEpoch(course, "Step", "step_size", { beginAtZero: true }),
  frontier: frontierChart,
  roundScore: (data) => byRound(data, data.scale.name, "metric", scoreAxis(data)),
  roundLoss: (data) => byRound(data, "Loss", "loss"),
  roundBytes: (data) => byRound(data, "Sent", "bytes_sent", { y: { format: bytes, min: 0 } }),
  roundClients(data) {
    const chart = byRound(data, "Averaged", "clients", {
      y: { min: 0, ticks: { precision: 0 } },
      legend: true,
    });
    const failures = data.rounds.filter((round) => round.left_out);
    chart.sets.push(marks("Left out", pointsOf(failures, "left_out", "index"), "bad", "crossRot"));
    return chart;
  },
};

export class JobCharts {
  #toggle = document.getElementById("with-baseline");
  #data;

  constructor() {
    const redraw = () => this.draw(this.#data);
    onRestyle(redraw);
    this.#toggle?.addEventListener("change", redraw);
  }

  draw(data) {
    this.#data = data;
    // A baseline's climb from chance would flatten the search, so it is hidden once that starts.
    const searched = data.steps.length > 0 || data.epochs.some((epoch) => epoch.phase !== "baseline");
    if (this.#toggle)
      this.#toggle.closest("label").hidden = !searched || data.epochs[0]?.phase !== "baseline";
    const course = timeline(data, !searched || this.#toggle?.checked);
    for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
      plot(canvas, CHARTS[canvas.dataset.chart](data, course));
    }
  }
}
