"use strict";

const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["toImage"]] };
const PRINT_PIXELS = 660;
const LAYOUT = {
  // Under a finger, dragging must scroll the page. The buttons still choose a span.
  dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3d4957" },
  hoverlabel: { align: "left", bgcolor: "#fff", bordercolor: "#c6cdd6", font: { color: "#17212e" } },
};

// Scale each gas's panel to the readings in view, and to the next limit if that is near.
function gasRanges({ data, layout }, from, to) {
  const ranges = [];
  for (const [axis, limits] of Object.entries(layout.meta.limits)) {
    let top = 0;
    for (const trace of data.filter((trace) => trace.yaxis === axis)) {
      trace.x.forEach((time, i) => {
        if (time >= from && time <= to) top = Math.max(top, trace.y[i] ?? 0);
      });
    }
    const next = limits.find((limit) => limit >= top);
    if (next < 2 * top || next === limits[0]) top = next;
    ranges.push([axis.replace("y", "yaxis"), [-0.05 * top, 1.12 * top]]);
  }
  return ranges;
}

// Plotly reads numbers on a date axis in the browser's zone, and text as it stands.
const asText = (time) => new Date(time).toISOString().slice(0, -1);
const asTime = (text) =>
  Date.parse(text.replace(" ", "T") + "0000-01-01T00:00".slice(text.length) + "Z");

async function drawTrends(element, figure) {
  const { data, layout } = figure;
  const whole = layout.xaxis.range.map(asText);
  layout.xaxis.range = [...whole];
  for (const [axis, range] of gasRanges(figure, -Infinity, Infinity)) layout[axis].range = range;
  const dated = data.map((trace) => ({ ...trace, x: trace.x.map(asText) }));
  await Plotly.newPlot(element, dated, { ...LAYOUT, ...layout }, CONFIG);
  element.on("plotly_relayout", (change) => {
    if (change["xaxis.autorange"]) {
      // With plotly's own padding, the last "week" of a long history would be blank.
      Plotly.relayout(element, { "xaxis.range": [...whole] });
    } else if (Object.keys(change).some((key) => key.startsWith("xaxis"))) {
      const ranges = gasRanges(figure, ...element.layout.xaxis.range.map(asTime));
      Plotly.relayout(element, Object.fromEntries(ranges.map(([axis, r]) => [`${axis}.range`, r])));
    }
  });
}

async function draw(element) {
  const figure = JSON.parse(element.firstElementChild.textContent);
  if (figure.layout.meta?.limits) await drawTrends(element, figure);
  else await Plotly.newPlot(element, figure.data, { ...LAYOUT, ...figure.layout }, CONFIG);
  element.dataset.drawn = "";
}

// A report holds many views, each as text. The address's fragment picks one.
function showView() {
  const stage = document.getElementById("stage");
  if (stage) {
    const view = document.getElementById(`view-${location.hash.slice(1)}`);
    stage.querySelectorAll(".chart").forEach((element) => Plotly.purge(element));
    stage.innerHTML = (view ?? document.getElementById("view-")).textContent;
    scrollTo(0, 0);
  }
  document.querySelectorAll(".chart").forEach(draw);
}

// Paper is narrower than a screen, and would cut off the newest samples.
function resizeCharts(width) {
  for (const element of document.querySelectorAll(".chart[data-drawn]")) {
    const share = element.closest(".pair") ? 0.5 : 1;
    Plotly.relayout(element, { width: width && share * width, autosize: !width });
  }
}

addEventListener("beforeprint", () => resizeCharts(PRINT_PIXELS));
addEventListener("afterprint", () => resizeCharts(null));
addEventListener("hashchange", showView);
showView();
