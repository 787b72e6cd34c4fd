"use strict";
// Draws the plotly figures of a plain report.

const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["toImage"]] };
const PRINT_PIXELS = 660;
const LAYOUT = {
  // Under a finger, dragging must scroll the page.
  dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3d4957" },
  hoverlabel: { align: "left", bgcolor: "#fff", bordercolor: "#c6cdd6", font: { color: "#17212e" } },
};
const plots = document.querySelectorAll(".plot");

plots.forEach(async (element) => {
  const figure = JSON.parse(element.firstElementChild.textContent);
  await Plotly.newPlot(element, figure.data, { ...LAYOUT, ...figure.layout }, CONFIG);
  element.dataset.drawn = "";
});

// Paper is narrower than a screen, and would cut a figure off.
const resize = (width) => plots.forEach((plot) => Plotly.relayout(plot, { width, autosize: !width }));
addEventListener("beforeprint", () => resize(PRINT_PIXELS));
addEventListener("afterprint", () => resize(null));
