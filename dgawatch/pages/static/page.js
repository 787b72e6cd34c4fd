"use strict";

const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["toImage"]] };
const LAYOUT = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3d4957" },
  hoverlabel: { align: "left", bgcolor: "#fff", bordercolor: "#c6cdd6", font: { color: "#17212e" } },
};

// Scale each gas's panel to the readings in view, and to the next limit if that is near.
function gasRanges({ data, layout }, from, to) {
  const ranges = {};
  for (const [axis, limits] of Object.entries(layout.meta.limits)) {
    let top = 0;
    for (const trace of data.filter((trace) => trace.yaxis === axis)) {
      trace.x.forEach((time, i) => {
        if (time >= from && time <= to) top = Math.max(top, trace.y[i] ?? 0);
      });
    }
    const next = limits.find((limit) => limit >= top);
    if (next < 2 * top || next === limits[0]) top = next;
    ranges[axis.replace("y", "yaxis")] = [-0.05 * top, 1.2 * top];
  }
  return ranges;
}

async function draw(element) {
  const figure = JSON.parse(element.firstElementChild.textContent);
  const { data, layout } = figure;
  const isTrend = layout.meta?.limits;
  if (isTrend) {
    // Plotly reads numbers on a date axis in the browser's zone, and text as it stands.
    const asText = (time) => new Date(time).toISOString().slice(0, -1);
    const drawn = data.map((trace) => ({ ...trace, x: trace.x.map(asText) }));
    // With plotly's usual padding, the last "week" of a long history would be blank.
    const times = data.flatMap((trace) => [trace.x[0], trace.x.at(-1)]).filter(Number.isFinite);
    const [first, last] = [Math.min(...times), Math.max(...times)];
    if (first < last) {
      layout.xaxis.autorangeoptions = { minallowed: asText(first), maxallowed: asText(last) };
    }
    for (const [axis, range] of Object.entries(gasRanges(figure, -Infinity, Infinity))) {
      layout[axis].range = range;
    }
    await Plotly.newPlot(element, drawn, { ...LAYOUT, ...layout }, CONFIG);
    element.on("plotly_relayout", (change) => {
      if (!Object.keys(change).some((key) => key.startsWith("xaxis"))) return;
      const [from, to] = element.layout.xaxis.range.map((text) =>
        Date.parse(text.replace(" ", "T") + "0000-01-01T00:00".slice(text.length) + "Z"),
      );
      const ranges = Object.entries(gasRanges(figure, from, to));
      Plotly.relayout(element, Object.fromEntries(ranges.map(([axis, r]) => [`${axis}.range`, r])));
    });
  } else {
    await Plotly.newPlot(element, data, { ...LAYOUT, ...layout }, CONFIG);
  }
  element.dataset.drawn = "";
}

// A report holds many views, each in a template. The address's fragment picks one.
function showView() {
  const stage = document.getElementById("stage");
  if (stage) {
    const view = document.getElementById(`view-${location.hash.slice(1)}`);
    stage.querySelectorAll(".chart").forEach((element) => Plotly.purge(element));
    stage.replaceChildren((view ?? document.getElementById("view-")).content.cloneNode(true));
    scrollTo(0, 0);
  }
  document.querySelectorAll(".chart").forEach(draw);
}

addEventListener("hashchange", showView);
showView();
