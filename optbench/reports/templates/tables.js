// Draw the tables that depend on the view.

function resetTable(table, headings) {
  table.replaceChildren();
  const header = table.insertRow();
  headings.forEach((textContent, index) => appendElement(header, "th", { textContent, className: index ? "" : "text" }));
}

function drawScopeRanking() {
  $("scope").textContent = formatViewTitle();
  resetTable($("scope-ranking"), ["algorithm", "final", "score"]);
  for (const entry of filterByView(data.scores).sort((a, b) => b[data.measure] - a[data.measure] || b.score - a.score || b.final - a.final)) {
    const row = $("scope-ranking").insertRow();
    appendElement(row, "td", { textContent: entry.algorithm, className: "text" });
    for (const value of [entry.final, entry.score]) appendElement(row, "td", { textContent: value.toFixed(3) });
  }
}

// Add a row for each problem in the selected group. `fillRow` receives it with each algorithm's entry of `series`.
function drawProblemTable(table, series, fillRow) {
  const algorithms = getVisibleAlgorithms();
  const entriesByKey = new Map(filterByDimension(series).map((entry) => [entry.algorithm + "\n" + entry.problems, entry]));
  resetTable(table, ["problem", ...algorithms.map((algorithm) => styles.get(algorithm).name)]);
  for (const problem of Object.keys(scopes.get(getSelectedGroup()).members)) {
    const entries = algorithms.map((algorithm) => entriesByKey.get(algorithm + "\n" + problem));
    if (!entries[0]) continue;
    const row = table.insertRow();
    const heading = appendElement(row, "th", { className: "text" });
    appendElement(heading, "button", { textContent: scopes.get(problem).title }).onclick = () => {
      changeView({ problems: problem });
      $("problems").focus();
    };
    fillRow(row, entries);
  }
}

function drawHeatMap() {
  drawProblemTable($("heatmap"), data.scores, (row, entries) => {
    const values = entries.map((entry) => entry[data.measure]);
    const best = Math.max(...values);
    for (const value of values) {
      const cell = appendElement(row, "td", { textContent: value.toFixed(3), className: value === best ? "best" : "" });
      cell.style.background = `rgb(40 140 220 / ${0.55 * (value / best || 0) ** 3})`;
    }
  });
}

function drawRuntimes() {
  const index = targets.indexOf(view.target);
  const formatRuntime = (runtime) => (data.axis.is_time ? runtime.toPrecision(3) + " s" : Math.round(runtime).toLocaleString("en"));
  drawProblemTable($("ert"), data.ert, (row, entries) => {
    const best = Math.min(...entries.map((entry) => entry.ert[index] ?? Infinity));
    for (const { ert, successes, trials } of entries) {
      const suffix = successes[index] < trials ? ` (${successes[index]}/${trials})` : "";
      const textContent = ert[index] === null ? "∞" : formatRuntime(ert[index]) + suffix;
      appendElement(row, "td", { textContent, className: ert[index] === best ? "best" : "" });
    }
  });
}
