// Draws a survey's maps.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const count = data.latitude.length, half = (count * data.pixel) / 2;
const east = data.latitude.map((_, k) => (k + 0.5) * data.pixel - half);
const places = data.latitude.map((row, i) => row.map((latitude, j) => [latitude, data.longitude[i][j]]));
const axis = (text) => ({ title: { text }, range: [-half, half], constrain: "domain", showgrid: false, zeroline: false, exponentformat: "none" });

for (const element of document.querySelectorAll("[data-layer]")) {
  const isRelief = element.dataset.layer === "altitude";
  const look = isRelief ? { opacity: 0, showscale: false } : { zmin: 0, zmax: 1, colorscale: "Cividis", colorbar: { thickness: 10, tickformat: ".0%" } };
  const cells = {
    type: "heatmap", x: east, y: east.toReversed(), z: data.layers[element.dataset.layer], customdata: places, ...look,
    hovertemplate: `%{customdata[0]}°N %{customdata[1]}°E<br>${isRelief ? "%{z:.1f} m" : "%{z:.1%}"}<extra></extra>`,
  };
  const site = { x: [0], y: [0], mode: "markers", hoverinfo: "skip", marker: { symbol: "cross-thin", size: 12, line: { color: "#d55e00", width: 2 } } };
  const relief = { source: data.relief, xref: "x", yref: "y", x: -half, y: half, sizex: 2 * half, sizey: 2 * half, layer: "below" };
  Plotly.newPlot(element, [cells, site], {
    font: { family: "system-ui, sans-serif", size: 11, color: "#5d6878" }, margin: { l: 58, r: 14, t: 8, b: 40 }, showlegend: false,
    xaxis: axis("east (m)"), yaxis: { ...axis("north (m)"), scaleanchor: "x" }, images: isRelief ? [relief] : [],
  }, { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] });
}
