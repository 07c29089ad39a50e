// Connect the controls, and redraw each component when its dependencies change.
const BEST_COUNT = 5;
const IMMEDIATE_COUNT = 2; // The first components are next to the controls, so they are drawn before the others.
const COMPONENTS = [
  [drawCurves, () => [view.dimension, view.problems]],
  [drawScopeRanking, () => [view.dimension, view.problems]],
  [drawHeatMap, () => [view.dimension, getSelectedGroup()]],
  [() => drawByDimension($("scaling"), data.measure, { title: data.measure, rangemode: "tozero" }), () => view.problems],
  [() => drawByDimension($("time"), "microseconds", { title: "µs", type: "log" }), () => view.problems],
  [drawRuntimes, () => [view.dimension, getSelectedGroup(), view.target]],
];
const drawnStates = new Map();

function updateComponents(components) {
  for (const [drawComponent, getDependencies] of components) {
    const state = JSON.stringify([getDependencies(), ...view.hidden]);
    if (drawnStates.get(drawComponent) !== state) drawComponent();
    drawnStates.set(drawComponent, state);
  }
}

function drawView() {
  readView();
  updateComponents(COMPONENTS.slice(0, IMMEDIATE_COUNT));
  $("compare").ariaBusy = true;
  requestAnimationFrame(() => setTimeout(finishDrawing, 20));
}

function finishDrawing() {
  updateComponents(COMPONENTS);
  $("compare").ariaBusy = false;
}

function drawAll() {
  drawnStates.clear();
  drawOverview();
  readView();
  finishDrawing();
  if (data.sweeps.length) drawSweeps();
}

for (const algorithm of data.algorithms) {
  const label = appendElement($("algorithms"), "label");
  const { colour, dashes } = styles.get(algorithm);
  appendElement(label, "input", { type: "checkbox", value: algorithm }).onchange = () => {
    if (!view.hidden.delete(algorithm)) view.hidden.add(algorithm);
    changeView({});
  };
  const line = `<line x2="26" y1="4" y2="4" stroke="${colour}" stroke-width="3" stroke-dasharray="${dashes}"/>`;
  label.insertAdjacentHTML("beforeend", `<svg width="26" height="8">${line}</svg>`);
  label.append(algorithm);
}
for (const key of ["dimension", "problems", "target"]) $(key).onchange = () => changeView({ [key]: $(key).value });
$("all").onclick = () => changeView({ hidden: new Set() });
$("best").onclick = () => changeView({ hidden: new Set(data.algorithms.slice(BEST_COUNT)) });
$("best").hidden = data.algorithms.length <= BEST_COUNT;
$("dimension").parentElement.hidden = dimensions[0] === "all";

// Navigation links scroll without changing the URL fragment, which stores the view.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    Object.assign($(link.hash.slice(1)), { tabIndex: -1 }).focus({ preventScroll: true });
    $(link.hash.slice(1)).scrollIntoView();
  };
}
addEventListener("hashchange", drawView);
matchMedia("screen and (prefers-color-scheme: dark)").onchange = drawAll;
drawAll();
if (location.hash) $("compare").scrollIntoView();
