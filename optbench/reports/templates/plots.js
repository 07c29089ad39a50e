// Draw the interactive plots.

// Plotly parses text as HTML.
const escapeHtml = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const getThemeColour = (name) => getComputedStyle(document.body).getPropertyValue(name);
const MAX_BANDS = 7;
const MAX_LEGEND_ENTRIES = 12;
const BUDGET_AXIS = { title: data.axis.title, type: "log", dtick: 1 };
const FRACTION_AXIS = { title: "fraction of targets", range: [0, 1.02] };
const plottedRows = new Map(); // The points of each by-dimension plot, by element id, for its CSV button.

function getLineStyle(algorithm) {
  const { colour, dashes, name } = styles.get(algorithm);
  return { name: escapeHtml(name), line: { color: colour, dash: dashes.map((dash) => dash + "px").join() || "solid", width: 2 } };
}

const createCurve = (row, y) => ({ x: row[data.axis.column], y, mode: y.length > 1 ? "lines" : "markers", ...getLineStyle(row.algorithm) });

// `subject` describes the plotted data. The zoom is preserved until it changes.
function drawPlot(element, subject, traces, xaxis, yaxis, layoutOverrides = {}) {
  const createAxis = (options) => ({ automargin: true, exponentformat: "power", zeroline: false, gridcolor: "#8884", ...options, title: { text: options.title } });
  const layout = {
    height: 360, margin: { l: 10, r: 10, t: 10, b: 10 }, showlegend: false, hoverlabel: { namelength: -1 }, uirevision: subject,
    paper_bgcolor: "#0000", plot_bgcolor: "#0000", font: { color: getThemeColour("--foreground") }, xaxis: createAxis(xaxis), yaxis: createAxis(yaxis), ...layoutOverrides,
  };
  if (layout.showlegend && element.clientWidth < 700) {
    layout.legend = { orientation: "h", yref: "container", y: 0, yanchor: "bottom" };
    layout.height += 20 * traces.length;
  }
  element.dataset.subject = subject;
  const config = { displaylogo: false, responsive: true, modeBarButtons: [["zoom2d", "resetScale2d"]] };
  Plotly.react(element, traces, layout, config);
}

function drawOverview() {
  const dimension = dimensions.at(-1);
  const leaders = data.algorithms.slice(0, MAX_LEGEND_ENTRIES);
  const rows = data.ecdf.filter((row) => String(row.dimension) === dimension && row.problems === "all");
  const traces = leaders.map((algorithm) => rows.find((row) => row.algorithm === algorithm)).map((row) => createCurve(row, row.share));
  const subject = formatViewTitle("all", dimension) + (leaders.length < rows.length ? `, by the best ${leaders.length}` : "");
  $("overview-title").textContent = "Targets reached on " + subject;
  drawPlot($("overview"), "", traces, BUDGET_AXIS, FRACTION_AXIS, { showlegend: true, height: 320 });
}

function drawCurves() {
  drawPlot($("ecdf"), formatViewTitle(), filterByView(data.ecdf).map((row) => createCurve(row, row.share)), BUDGET_AXIS, FRACTION_AXIS);
  const rows = filterByView(data.convergence);
  const bandEdge = { line: { width: 0 }, hoverinfo: "skip", showlegend: false };
  const createBand = (row) => [
    { ...createCurve(row, row.q1), ...bandEdge },
    { ...createCurve(row, row.q3), ...bandEdge, fill: "tonexty", fillcolor: styles.get(row.algorithm).colour + "1c" },
  ];
  const bands = rows.length > MAX_BANDS ? [] : rows.flatMap(createBand);
  drawPlot($("convergence"), formatViewTitle(), [...bands, ...rows.map((row) => createCurve(row, row.median))], BUDGET_AXIS, { title: "error", type: "log" });
}

// Plot `column` against the dimension. If dimensions are pooled, each point is one problem.
function drawByDimension(element, column, yaxis) {
  const members = new Map(Object.entries(scopes.get(view.problems).members));
  const isPooled = view.dimension === "all";
  const getDimension = (row) => (isPooled ? members.get(row.problems) : row.dimension);
  const rows = data.scores.filter((row) => (isPooled ? members.has(row.problems) : row.problems === view.problems));
  const sortedDimensions = getUnique(rows.map(getDimension)).sort((a, b) => a - b);
  element.parentElement.hidden = sortedDimensions.length < 2;
  if (sortedDimensions.length < 2) return;
  const points = rows.filter((row) => !view.hidden.has(row.algorithm)).map((row) => ({ ...row, dimension: getDimension(row) }));
  plottedRows.set(element.id, points.sort((a, b) => a.dimension - b.dimension));
  const traces = getVisibleAlgorithms().map((algorithm) => {
    const selectedRows = points.filter((row) => row.algorithm === algorithm);
    return { x: selectedRows.map((row) => row.dimension), y: selectedRows.map((row) => row[column]), mode: "lines+markers", ...getLineStyle(algorithm) };
  });
  const xaxis = { title: "dimension", type: "log", tickvals: sortedDimensions, ticktext: sortedDimensions.map(String) };
  drawPlot(element, formatViewTitle(view.problems, "all"), traces, xaxis, yaxis, { height: 300 });
}

function drawSweeps() {
  const formatTitle = (row) => `${row.sweep}: ${data.measure} against ${row.parameter}`;
  $("sweeps").replaceChildren();
  const panels = getUnique(data.sweeps.map(formatTitle)).map((textContent, index) => {
    const panel = appendElement($("sweeps"), "div");
    const heading = appendElement(panel, "h3");
    const id = `sweep-${index}`;
    appendElement(heading, "span", { textContent, id: `${id}-title` });
    appendElement(heading, "button", { textContent: "SVG", className: "download" }).dataset.plot = id;
    return [appendElement(panel, "div", { id }), data.sweeps.filter((row) => formatTitle(row) === textContent)];
  });
  for (const [element, rows] of panels) drawSweep(element, rows);
}

function drawSweep(element, rows) {
  const values = getUnique(rows.map((row) => row.value));
  const isNumeric = values.every((value) => typeof value === "number");
  if (isNumeric) values.sort((a, b) => a - b);
  const getPosition = (row) => (isNumeric ? row.value : values.indexOf(row.value));
  const traces = getUnique(rows.map((row) => row.others)).map((others, index) => {
    const selectedRows = rows.filter((row) => row.others === others).sort((a, b) => getPosition(a) - getPosition(b));
    return {
      x: selectedRows.map(getPosition), y: selectedRows.map((row) => row[data.measure]), name: escapeHtml(others), mode: isNumeric ? "lines+markers" : "markers",
      error_y: { array: selectedRows.map((row) => row[data.measure + "_margin"]), thickness: 1 },
      line: { color: data.colours[index % data.colours.length], dash: ["solid", "dash", "dot"][Math.floor(index / data.colours.length) % 3] },
    };
  });
  const best = rows.reduce((a, b) => (b.rank < a.rank ? b : a));
  const star = { x: [getPosition(best)], y: [best[data.measure]], name: "best", showlegend: false, marker: { symbol: "star", size: 15, color: "#e69f00" } };
  const type = isNumeric && values[0] > 0 && values.at(-1) > 10 * values[0] ? "log" : "linear";
  const xaxis = { title: escapeHtml(rows[0].parameter), type, tickvals: isNumeric ? values : [...values.keys()], ticktext: values.map(escapeHtml) };
  drawPlot(element, "", [...traces, star], xaxis, { title: data.measure }, { height: 300, showlegend: traces.length > 1 });
}
