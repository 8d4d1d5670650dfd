// Draws a campaign's plots, and works its browser.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const series = new Map(data.series.map((each) => [each.name, each]));
const cases = series.get("case").values, success = series.get("success").values;
const byId = (id) => document.getElementById(id);
// Plotly reads some HTML in a label, and a name must stay text.
const label = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const VERDICTS = [
  { name: "success", value: 1, color: "#009e73", symbol: "circle" },
  { name: "failure", value: 0, color: "#d55e00", symbol: "x" },
];

function draw(element, traces, layout) {
  const frame = { font: { family: "system-ui, sans-serif", size: 11, color: "#5d6878" }, margin: { l: 58, r: 14, t: 8, b: 40 } };
  const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom" };
  return Plotly.react(element, traces, { ...frame, legend, hovermode: "closest", ...layout }, { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "zoom2d", "select2d", "resetScale2d"]] });
}

function axisOf({ name, unit, choices }, titled = true) {
  const words = choices.length ? { tickvals: [...choices.keys()], ticktext: choices.map(label) } : {};
  return { title: { text: titled ? label(unit ? `${name} (${unit})` : name) : "" }, automargin: true, exponentformat: "e", ...words };
}

function dots(x, y, rows, size) {
  return VERDICTS.map(({ name, value, color, symbol }) => {
    const own = rows.filter((row) => success[row] === value);
    return {
      name, x: own.map((row) => x[row]), y: own.map((row) => y[row]), customdata: own.map((row) => cases[row]), showlegend: true,
      type: own.length > 5000 ? "scattergl" : "scatter", mode: "markers", marker: { color, symbol, size },
      hovertemplate: "case %{customdata}<br>%{x:.6~g}, %{y:.6~g}",
    };
  });
}

function overTerrain(element, traces) {
  const { across, up, heights, axes } = data.map;
  const ground = { type: "contour", x: across, y: up, z: heights, colorscale: [[0, "#77736c"], [1, "#f4f1ea"]], ncontours: 24, showscale: false, hoverinfo: "skip", line: { width: 0.3 } };
  const [xaxis, yaxis] = [across, up].map((each, k) => ({ title: { text: label(axes[k]) }, range: [each[0], each.at(-1)], constrain: "domain" }));
  draw(element, [ground, ...traces], { xaxis, yaxis: { ...yaxis, scaleanchor: "x" } });
  element.on("plotly_click", ({ points }) => choose(points[0].customdata));
}

const dotSize = Math.max(3, Math.min(9, 220 / Math.sqrt(cases.length)));
const PLOTS = {
  safety: (element) => overTerrain(element, dots(...data.map.touch, [...cases.keys()], dotSize)),
  displacement(element) {
    const { rest: [x, y], displacement } = data.map;
    const marker = { color: displacement, colorscale: "Viridis", size: 0.8 * dotSize, colorbar: { thickness: 10 } };
    overTerrain(element, [{ x, y, customdata: cases, mode: "markers", marker, showlegend: false, hovertemplate: "case %{customdata}<br>%{marker.color:.3~g} m<extra></extra>" }]);
  },
  histogram(element, name) {
    const own = series.get(name);
    const bars = VERDICTS.map(({ name, value, color }) => ({ type: "histogram", name, x: own.values.filter((_, row) => success[row] === value), marker: { color }, bingroup: "all" }));
    draw(element, bars, { barmode: "stack", bargap: 0.05, xaxis: axisOf(own, false), yaxis: { title: { text: "cases" } } });
  },
  envelope(element, name) {
    const { t, bands } = data.envelopes.find((each) => each.name === name);
    const edge = (k, more) => ({ x: t, y: bands[k], mode: "lines", line: { width: 0 }, name: `${[0, 5, 25, 50, 75, 95, 100][k]}%`, ...more });
    const shades = [0, 1, 2].flatMap((k) => [edge(k), edge(6 - k, { fill: "tonexty", fillcolor: "rgba(0,114,178,0.18)" })]);
    draw(element, [...shades, edge(3, { line: { color: "#0072b2" } })], { showlegend: false, xaxis: { ticksuffix: " s", exponentformat: "none" } });
  },
  influence(element) {
    const { causes, effects, shares } = data.influence;
    const order = [...causes.keys()].sort((a, b) => shares[0][b] - shares[0][a]);
    const cells = { type: "heatmap", x: order.map((k) => label(causes[k])), y: effects.map(label), z: shares.map((row) => order.map((k) => 100 * row[k])) };
    const look = { zmin: 0, zmax: 100, colorscale: [[0, "#ffffff"], [1, "#0072b2"]], texttemplate: "%{z:.0f}", showscale: false, xgap: 2, ygap: 2 };
    draw(element, [{ ...cells, ...look }], { xaxis: { side: "top", automargin: true }, yaxis: { autorange: "reversed", automargin: true } });
  },
};

function choose(number) {
  const row = cases.indexOf(number), chosen = byId("chosen");
  if (row < 0) return chosen.replaceChildren("No such case has been flown.");
  byId("case").value = number;
  const shown = ({ name, values, choices, unit }) => `${name} = ${values[row] === null ? "none" : choices[values[row]] ?? +values[row].toPrecision(6)} ${unit}`.trim();
  const link = Object.assign(document.createElement("a"), { href: `case/${number}`, target: "_blank", textContent: `Open case ${number}` });
  chosen.replaceChildren(data.opens_cases ? link : `For its time history, give the campaign's folder to neohil campaign with --case ${number}`, `. ${data.series.slice(1).map(shown).join("; ")}`);
}

const MOST_HISTORIES = 30;
const hue = (share) => `hsl(${270 - 250 * share}, 70%, 42%)`;

// The selected cases against another quantity, and their histories. A case has one colour in all.
function drawSelection(rows) {
  const [x, y] = ["against", "up"].map((id) => series.get(byId(id).value));
  const sorted = rows.toSorted((a, b) => x.values[a] - x.values[b]);
  const colours = sorted.map((_, k) => hue(k / Math.max(sorted.length - 1, 1)));
  const [own, numbers] = [(each) => sorted.map((row) => each.values[row]), sorted.map((row) => cases[row])];
  const points = { x: own(x), y: own(y), customdata: numbers, mode: "markers", marker: { color: colours, size: 9 }, hovertemplate: "case %{customdata}<br>%{x:.6~g}, %{y:.6~g}<extra></extra>" };
  draw(byId("selection"), [points], { xaxis: axisOf(x), yaxis: axisOf(y) });
  const every = Math.ceil(sorted.length / MOST_HISTORIES);
  for (const element of document.querySelectorAll("[data-history]")) {
    const { t, name, unit, cases: histories } = data.envelopes.find((each) => each.name === element.dataset.history);
    const lines = sorted.map((row, k) => ({ x: t, y: histories[row], name: `case ${cases[row]}`, mode: "lines", line: { color: colours[k], width: 1.3 } }));
    const xaxis = { title: { text: "time (s)" }, exponentformat: "e" };
    draw(element, lines.filter((_, k) => k % every === 0), { showlegend: false, xaxis, yaxis: axisOf({ name, unit, choices: [] }) });
  }
  return every > 1 && document.querySelector("[data-history]") ? `; the histories are of one in ${every}` : "";
}

function workBrowser() {
  let filters = [], kept = [], selected = [];
  const select = (rows, words) => {
    selected = rows;
    byId("selected").textContent = `${rows.length} selected${words}${drawSelection(rows)}. Click a point above for all that share its place across, or drag a box.`;
  };
  const selectAbreast = (row) => {
    const { name, values, choices } = series.get(byId("across").value);
    select(kept.filter((each) => values[each] === values[row]), `, with ${name} = ${choices[values[row]] ?? values[row]}`);
  };
  const redraw = () => {
    const [x, y] = ["across", "up"].map((id) => series.get(byId(id).value));
    kept = [...cases.keys()].filter((row) => filters.every(({ values, least, most }) => values[row] !== null && values[row] >= least && values[row] <= most));
    const words = filters.map(({ name, least, most }) => `, ${name} from ${least} to ${most}`).join("");
    byId("kept").textContent = `${kept.length} of ${cases.length} cases${words}; ${kept.filter((row) => success[row]).length} succeed`;
    if (kept.length) selectAbreast(kept.reduce((a, b) => (y.values[b] > y.values[a] ? b : a)));
    else select([], "");
    return draw(byId("scatter"), dots(x.values, y.values, kept, 7), { xaxis: axisOf(x), yaxis: axisOf(y), dragmode: "select" });
  };
  const varied = (kind) => data.series.filter(({ name, values }) => name.startsWith(kind) && new Set(values).size > 1).map(({ name }) => name);
  const [first = "case", second = "case"] = varied("inputs.");
  for (const [id, name] of [["across", first], ["against", second], ["up", varied("metrics.")[0] ?? "success"], ["by", "success"]]) {
    byId(id).append(...data.series.map((each) => new Option(each.name)));
    byId(id).value = name;
    byId(id).onchange = id === "against" ? () => select(selected, "") : redraw;
  }
  byId("add").onclick = () => {
    const [least, most] = [["least", -Infinity], ["most", Infinity]].map(([id, none]) => (byId(id).value === "" ? none : Number(byId(id).value)));
    filters.push({ ...series.get(byId("by").value), least, most });
    redraw();
  };
  byId("clear").onclick = () => { filters = []; redraw(); };
  byId("case").oninput = () => byId("case").value && choose(Number(byId("case").value));
  redraw().then((element) => {
    element.on("plotly_click", ({ points: [{ customdata }] }) => { choose(customdata); selectAbreast(cases.indexOf(customdata)); });
    element.on("plotly_selected", (box) => box?.points.length && select(box.points.map(({ customdata }) => cases.indexOf(customdata)), ""));
    byId("selection").on("plotly_click", ({ points }) => choose(points[0].customdata));
  });
}

workBrowser();
for (const element of document.querySelectorAll("[data-kind]")) PLOTS[element.dataset.kind](element, element.dataset.name);
