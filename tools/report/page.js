// Draws the report's plots from the data that packing.py put in the page.
"use strict";

const COLOURS = [
  "#0072b2", "#d55e00", "#009e73", "#8e44ad", "#e69f00", "#56b4e9",
  "#cc79a7", "#4d4d4d", "#8c6d31", "#1b2a80", "#7cb518", "#a11d33",
];
const FONT = { family: "system-ui, sans-serif", size: 11, color: "#5d6878" };
const GRID = "#e9ecf1";
const CONFIG = {
  responsive: true, displaylogo: false, doubleClick: "reset", showTips: false,
  modeBarButtons: [["toImage"]],
};

const colour = (index) => COLOURS[index % COLOURS.length];
const least = (values) => values.reduce((a, b) => (b < a ? b : a), Infinity);
const most = (values) => values.reduce((a, b) => (b > a ? b : a), -Infinity);
// Plotly reads some HTML in a label, and a name must stay text.
const label = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

async function unpack({ outline, block }) {
  const zipped = new Blob([Uint8Array.from(atob(block), (c) => c.charCodeAt(0))]);
  const stream = zipped.stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = planes.length / 4;
  const floats = new Float32Array(planes.map((_, i) => planes[(i & 3) * count + (i >> 2)]).buffer);
  const restore = (value) => {
    if (value === null || typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map(restore);
    if (!value.packed) return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, restore(v)]));
    const [start, length, offset] = value.packed;
    return Array.from(floats.subarray(start, start + length), (x) => x + offset);
  };
  return restore(outline);
}

// The range of what a chart shows between two times, with its limits.
function heightRange(chart, [start, end]) {
  const touches = (t, i) => (t[i + 1] ?? t[i]) > start && (t[i - 1] ?? t[i]) < end || t[i] === start;
  let values = [...chart.limits, ...chart.lines.flatMap(({ t, y }) => y.filter((_, i) => touches(t, i)))];
  if (chart.words.length) values.push(0, chart.words.length - 1);
  if (chart.logarithmic) values = values.filter((y) => y > 0).map(Math.log10);
  const low = least(values), high = most(values);
  if (!(low <= high)) return [-1, 1];
  // A range of a few rounding errors would give every tick the same label.
  const margin = Math.max(0.07 * (high - low), 1e-9 * Math.abs(high)) || 1;
  return [low - margin, high + margin];
}

// A line, and dots for those of its points that have no neighbour to be joined to.
function lineTraces({ name, t, y, steps, dots }, index) {
  const common = { name: label(name), legendgroup: `${index}`, opacity: 0.85, hovertemplate: "%{y:.7~g} at %{x:.3~f} s" };
  const alone = (_, i) => !isNaN(y[i]) && isNaN(y[i - 1]) && isNaN(y[i + 1]);
  return [
    { ...common, x: t, y, mode: dots ? "markers" : "lines", marker: { color: colour(index), size: 5 }, line: { color: colour(index), width: 1.4, shape: steps ? "hv" : "linear" } },
    { ...common, x: t.filter(alone), y: y.filter(alone), mode: "markers", showlegend: false,
      marker: { color: colour(index), size: 5 } },
  ];
}

// In hours or days, for a span in which seconds would be hard to read.
function longTicks([start, end]) {
  if (end - start < 6 * 3600) return {};
  const [unit, size] = end - start < 4 * 86400 ? ["h", 3600] : ["d", 86400];
  const rough = (end - start) / size / 6, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const marks = Array.from({ length: 8 }, (_, k) => (Math.ceil(start / size / step) + k) * step);
  return { tickvals: marks.map((mark) => mark * size), ticktext: marks.map((mark) => `${mark} ${unit}`) };
}

function drawChart(element, chart, view) {
  const traces = chart.lines.flatMap(lineTraces);
  if (chart.across) {
    const counts = chart.lines.flatMap(({ t }) => t);
    view = { zoom: [least(counts) - 0.2, most(counts) + 0.2], cursor: null };
    for (const trace of traces) Object.assign(trace, { mode: "lines+markers", hovertemplate: "%{y:.7~g}" });
  }
  const counting = chart.across ? { tickprefix: `${label(chart.across)} `, ticksuffix: "", tickformat: "d", dtick: Math.ceil(view.zoom[1] / 6), fixedrange: true } : {};
  if (chart.mark) {
    traces.push({
      x: [chart.mark[0]], y: [chart.mark[1]], mode: "markers", hoverinfo: "skip", showlegend: false, cliponaxis: !!view.zoom,
      marker: { symbol: "circle-open", size: 10, color: "#1c2430", line: { width: 1.5 } },
    });
  }
  const span = view.zoom ?? [0, view.end || 1];
  const [from, until] = chart.window ?? [-Infinity, Infinity];
  const judged = !view.zoom && from < span[1] ? [Math.max(from, 0), Math.min(until, span[1])] : span;
  const upright = { yref: "paper", y0: 0, y1: 1 };
  const shapes = [
    ...chart.limits.map((y) => ({
      type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y,
      line: { color: "#b3261e", width: 1, dash: "dash" },
    })),
    ...[[span[0], from], [until, span[1]]].filter(([a, b]) => a < b).map(([x0, x1]) => ({
      type: "rect", ...upright, x0, x1, fillcolor: "#1c2430", opacity: 0.07, line: { width: 0 },
    })),
    ...(view.cursor === null ? [] : [{
      type: "line", ...upright, x0: view.cursor, x1: view.cursor, line: { color: "#8e44ad", width: 1 },
    }]),
  ];
  const words = chart.words.length ? { tickvals: [...chart.words.keys()], ticktext: chart.words.map(label) } : {};
  const scale = chart.logarithmic ? { type: "log", dtick: 1 } : {};
  const axis = { ticklabelstandoff: 3, gridcolor: GRID, zerolinecolor: "#c9cfd9", exponentformat: "e", minexponent: 4 };
  return Plotly.react(element, traces, {
    font: FONT, margin: { l: 58, r: 14, t: 8, b: 26 }, shapes, hovermode: "closest",
    showlegend: chart.lines.length > 1,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", tracegroupgap: 0 },
    xaxis: { ...axis, range: [...span], ticksuffix: " s", exponentformat: "none", zeroline: false, ...longTicks(span), ...counting },
    yaxis: { ...axis, ...words, ...scale, range: heightRange(chart, judged), fixedrange: true, automargin: true },
  }, { ...CONFIG, doubleClick: false });
}

// There may be hundreds of charts, so each is drawn only as it nears the screen.
function showCharts({ charts, end }) {
  let view = { zoom: null, cursor: null, end };
  const near = new Set(), drawnAs = new Map();
  const change = (part) => { view = { ...view, ...part }; near.forEach(draw); };
  function draw(element) {
    if (drawnAs.get(element) === view) return;
    const isNew = !drawnAs.has(element);
    drawnAs.set(element, view);
    drawChart(element, charts[element.dataset.chart], view);
    if (!isNew) return;
    element.on("plotly_doubleclick", () => change({ zoom: null }));
    element.on("plotly_relayout", (edit) => {
      if ("xaxis.range[0]" in edit) change({ zoom: [edit["xaxis.range[0]"], edit["xaxis.range[1]"]] });
    });
  }
  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) isIntersecting ? near.add(target) : near.delete(target);
    near.forEach(draw);
  }, { rootMargin: "300px" });
  const plots = document.querySelectorAll(".plot");
  plots.forEach((element) => watcher.observe(element));
  addEventListener("beforeprint", () => plots.forEach(draw));
  for (const row of document.querySelectorAll("[data-time]")) {
    row.onclick = () => change({ cursor: choose(row, true) ? Number(row.dataset.time) : null });
  }
}

// Makes an element the only chosen one among its siblings; returns whether it now is.
function choose(element, mayUndo) {
  const chosen = !(mayUndo && element.classList.contains("chosen"));
  for (const other of element.parentNode.children) other.classList.toggle("chosen", chosen && other === element);
  return chosen;
}

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const scaled = (v, length) => v.map((x) => x * length / (Math.hypot(...v) || 1));
const xyz = ([x, y, z]) => ({ x, y, z });

// The shape's vertices and the direction of the light, in the body's frame or the world's.
function bodyIn(frame, { shape, rotation, sun }) {
  const [x, y, z] = shape.vertices;
  if (frame === "world") {
    return { vertices: rotation.map((row) => x.map((_, i) => dot(row, [x[i], y[i], z[i]]))), sun };
  }
  return { vertices: shape.vertices, sun: sun && [0, 1, 2].map((k) => dot(rotation.map((row) => row[k]), sun)) };
}

// Shading is worked out here, since plotly's light turns with the camera and not with the body.
function meshTrace({ vertices, sun }, facets) {
  const light = scaled(sun ?? [1, 1, 1], 1), fill = scaled([0.3 - light[1], light[0], 1], 1);
  const intensity = facets[0].map((a, f) => {
    const [u, v] = [facets[1][f], facets[2][f]].map((b) => vertices.map((axis) => axis[b] - axis[a]));
    const normal = scaled(cross(u, v), 1);
    return 0.55 * Math.max(dot(normal, light), 0) + 0.225 * (1 + dot(normal, fill));
  });
  const [i, j, k] = facets;
  return {
    type: "mesh3d", ...xyz(vertices), i, j, k, intensity, intensitymode: "cell", cmin: 0, cmax: 0.9,
    colorscale: [[0, "#2c2b2a"], [1, "#f1ece3"]], showscale: false, hoverinfo: "skip",
    lighting: { ambient: 1, diffuse: 0, specular: 0, fresnel: 0 },
  };
}

function pathTraces({ name, t, position }, index) {
  const common = { type: "scatter3d", name: label(name), legendgroup: name };
  const ends = position.map((axis) => [axis[0], axis.at(-1)]);
  return [
    { ...common, ...xyz(position), customdata: t, mode: "lines", line: { color: colour(index), width: index ? 4 : 8 },
      hovertemplate: "%{customdata:.2f} s<br>%{x:.6~g}, %{y:.6~g}, %{z:.6~g} m" },
    { ...common, ...xyz(ends), mode: "markers", showlegend: false, hoverinfo: "skip",
      marker: { color: colour(index), size: [7, 11], symbol: ["diamond", "circle"], opacity: 1 } },
  ];
}

function drawScene(scene, frame, focus) {
  const paths = scene.frames[frame];
  const body = scene.shape && bodyIn(frame, scene);
  if (body && scene.is_vast && focus !== null) { // A polar Sun would leave the ground dark.
    const up = scaled(paths[focus].position.map((axis) => axis.at(-1)), 1);
    body.sun = scaled(cross(up, [0.6, -0.7, 0.3]), 1).map((x, k) => x + up[k]);
  }
  const seen = focus === null ? paths.map((path) => path.position) : [paths[focus].position];
  if (body && focus === null) seen.push(body.vertices);
  const bounds = [0, 1, 2].map((k) => [least(seen.map((p) => least(p[k]))), most(seen.map((p) => most(p[k])))]);
  const widest = Math.max(most(bounds.map(([low, high]) => high - low)), scene.is_vast ? 600 : 0) || 1;
  const sides = bounds.map(([low, high]) => Math.max(1.1 * (high - low), (focus === null ? 0.3 : 1.6) * widest));
  const centre = bounds.map(([low, high]) => (low + high) / 2);
  const axes = ["x", "y", "z"].map((name, k) => [`${name}axis`, {
    title: { text: `${name} (m)` }, range: [centre[k] - sides[k] / 2, centre[k] + sides[k] / 2],
    gridcolor: "#d5dae3", zeroline: false, showbackground: false, showspikes: false, exponentformat: "none",
  }]);
  const stretch = (focus === null ? 2.5 : 2.1) / Math.hypot(sides[0], sides[1], 1.7 * sides[2]);
  const names = paths.map(({ name, position }, index) => ({
    ...xyz(position.map((axis) => axis.at(-1))), text: label(name), font: { color: colour(index), size: 13 },
    ax: index % 2 ? 45 : -45, ay: -45, arrowcolor: colour(index), arrowwidth: 1, arrowhead: 0, bgcolor: "#ffffffd0",
  }));
  Plotly.newPlot("scene", [...(body ? [meshTrace(body, scene.shape.facets)] : []), ...paths.flatMap(pathTraces)], {
    font: FONT, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: true, legend: { x: 0.01, y: 0.98, font: { size: 13 } },
    scene: {
      ...Object.fromEntries(axes), aspectmode: "manual", aspectratio: xyz(sides.map((side) => side * stretch)),
      annotations: names, dragmode: focus === null ? "turntable" : "orbit",
      camera: focus === null ? wholeView(paths, sides) : closeView(paths[focus].position, centre),
    },
  }, { ...CONFIG, scrollZoom: true, modeBarButtons: [["toImage", "resetCameraLastSave3d"]] });
}

// Across the longer side of the box, from the side where the lowest vehicle is.
function wholeView(paths, sides) {
  const ends = paths.map(({ position }) => position.map((axis) => axis.at(-1)));
  const [x, y] = ends.reduce((a, b) => (dot(b, b) < dot(a, a) ? b : a)).map((part) => (part < 0 ? -1 : 1));
  const eye = sides[0] > sides[1] ? [0.3 * x, y, 0.45] : [x, 0.3 * y, 0.45];
  return { eye: xyz(scaled(eye, 2.1)), center: xyz([0, 0, -0.1]) };
}

// Across one path and from a little above it, where up is away from the origin.
function closeView(position, centre) {
  const up = scaled(dot(centre, centre) ? centre : [0, 0, 1], 1);
  const across = cross(up, position.map((axis) => axis.at(-1) - axis[0]));
  const side = scaled(dot(across, across) ? across : cross(up, [0.6, -0.7, 0.3]), 1.8);
  return { eye: xyz(side.map((x, k) => x + 1.3 * up[k])), up: xyz(up) };
}

function showScene(scene) {
  let frame = Object.keys(scene.frames)[0], focus = null;
  function offer(id, choices, take) {
    for (const [text, value] of choices) {
      const button = document.getElementById(id).appendChild(document.createElement("button"));
      button.textContent = text;
      button.onclick = () => { choose(button, false); take(value); drawScene(scene, frame, focus); };
    }
    choose(document.getElementById(id).firstChild, false);
  }
  // The wheel scrolls the page past the view, unless the view has been clicked.
  const element = document.getElementById("scene");
  let clicked = false;
  element.onpointerdown = () => { clicked = true; };
  element.onpointerleave = () => { clicked = false; };
  element.addEventListener("wheel", (event) => clicked || event.stopPropagation(), true);
  const frames = Object.keys(scene.frames).map((key) => [key === "body" ? "Body-fixed frame" : "World frame", key]);
  offer("frames", frames, (value) => { frame = value; });
  const views = [["Everything", null], ...scene.frames[frame].map(({ name }, i) => [name, i])];
  if (scene.is_vast) views.push(views.shift());
  focus = views[0][1];
  offer("views", views, (value) => { focus = value; });
  if (scene.frames[frame].length) drawScene(scene, frame, focus);
}

for (const picture of document.querySelectorAll(".pictures figure")) picture.onclick = () => choose(picture, true);
unpack(JSON.parse(document.getElementById("data").textContent)).then((data) => {
  showCharts(data);
  showScene(data.scene);
});
