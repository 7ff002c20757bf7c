// Each job's passing rates on one chart. Shapes and dashes tell the jobs apart, as well as colours.

import { embeddedData, line, onRestyle, percent, plain, plot } from "./charts.js";

const TONES = ["busy", "good", "other", "unsure", "bad", "muted"];
const SHAPES = ["circle", "triangle", "rect", "rectRot", "star", "crossRot"];
const canvas = document.querySelector("[data-chart=compare]");

function draw() {
  const { scale, jobs } = embeddedData();
  const sets = jobs.map(({ name, points }, order) => {
    const look = {
      pointStyle: SHAPES[order],
      pointRadius: 4.5,
      borderDash: order % 2 ? [6, 3] : [],
      clip: 8,
    };
    return line(
      name,
      points.map(([x, y]) => ({ x, y })),
      TONES[order],
      look,
    );
  });
  plot(canvas, {
    sets,
    x: { name: "Rate", format: percent, min: 0, max: 1 },
    y: { format: scale.is_percentage ? percent : plain },
  });
}

if (canvas) {
  draw();
  onRestyle(draw);
}
