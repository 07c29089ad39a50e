// Generate downloads from the data in the page, so that it needs no other file.

const downloadUrl = (fileName, url) => createElement("a", { download: fileName, href: url }).click();
const downloadText = (fileName, text) => downloadUrl(fileName, URL.createObjectURL(new Blob([text])));

// Text that a spreadsheet would evaluate as a formula gets a leading apostrophe.
function formatCsv(rows) {
  const isFormula = (field) => typeof field === "string" && /^\s*[=+\-@]/.test(field) && isNaN(field);
  const quoteField = (field) => `"${((isFormula(field) ? "'" : "") + (field ?? "")).replaceAll('"', '""')}"`;
  return rows.map((row) => row.map(quoteField).join() + "\n").join("");
}

function formatLatex([headings, ...rows]) {
  const escapeLatex = (text) => [...text].map((character) => data.latex_escapes[character] ?? character).join("");
  const formatRow = (row) => row.map(escapeLatex).join(" & ") + " \\\\";
  const begin = "\\begin{tabular}{l" + "r".repeat(headings.length - 1) + "}";
  return [begin, "\\hline", formatRow(headings), "\\hline", ...rows.map(formatRow), "\\hline", "\\end{tabular}", ""].join("\n");
}

// Return a row for each index of the entry's arrays, repeating its scalar fields.
function flattenEntry(entry) {
  const values = Object.values(entry);
  const length = values.find(Array.isArray)?.length ?? 1;
  return Array.from({ length }, (_, index) => values.map((value) => (Array.isArray(value) ? value[index] : value)));
}

function downloadSeries(name) {
  const entries = plottedRows.get(name) ?? data[name];
  downloadText(name + ".csv", formatCsv([Object.keys(entries[0] ?? {}), ...entries.flatMap(flattenEntry)]));
}

function downloadTable(id, format) {
  const rows = [...$(id).rows].map((row) => [...row.cells].map((cell) => cell.textContent));
  downloadText(`${id}.${format}`, format === "csv" ? formatCsv(rows) : formatLatex(rows));
}

// Export a plot with a title, a legend and a white background.
async function downloadPlot(id) {
  const { data: traces, layout, dataset } = $(id);
  const legendSize = traces.filter((trace) => trace.showlegend !== false && trace.name).length;
  const title = { text: escapeHtml([$(id + "-title").textContent, dataset.subject].filter(Boolean).join(": ")) };
  const exportLayout = { ...layout, title, showlegend: legendSize > 0, legend: {}, margin: { t: 50 }, font: { color: "#000" }, paper_bgcolor: "#fff" };
  const options = { format: "svg", width: 860, height: Math.max(480, 150 + 20 * legendSize) };
  downloadUrl(id + ".svg", await Plotly.toImage({ data: traces, layout: exportLayout }, options));
}

document.addEventListener("click", ({ target }) => {
  const { file, series, table, format, plot, image } = target.dataset;
  if (file) downloadText(file, data.files[file]);
  if (series) downloadSeries(series);
  if (table) downloadTable(table, format);
  if (plot) downloadPlot(plot);
  if (image) downloadUrl(image.replace(/[^\p{L}\p{N}]+/gu, "-") + ".svg", target.closest("figure").querySelector("img").src);
});
