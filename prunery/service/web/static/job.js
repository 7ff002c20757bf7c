// One job's charts, which grow while it runs.

import { JobCharts, embeddedData } from "./charts.js";
import { follow } from "./live.js";

const charts = new JobCharts();
let data = embeddedData();

function draw() {
  for (const section of document.querySelectorAll("[data-needs]")) {
    section.hidden = !section.dataset.needs.split(" ").some((rows) => data[rows].length);
  }
  charts.draw(data);
}

// The server sends the rows that we lack, and a count, which falls when a resumed job takes some back.
const joined = (old, fresh, count) => [...old.slice(0, fresh[0]?.index ?? count), ...fresh];

draw();
document.querySelector(".log").scrollTo(0, 1e9);
follow({
  url: () => `${location.pathname}?epochs=${data.epochs.length}&rounds=${data.rounds.length}`,
  onUpdate(page) {
    const fresh = embeddedData(page);
    const counts = page.getElementById("chart-data").dataset;
    const epochs = joined(data.epochs, fresh.epochs, Number(counts.epochs));
    const rounds = joined(data.rounds, fresh.rounds, Number(counts.rounds));
    data = { ...fresh, epochs, rounds };
    draw();
  },
});
