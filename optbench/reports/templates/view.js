// The view is the reader's selection. It is stored in the URL fragment, and the controls are set from it.
const DEFAULT_TARGET_INDEX = 3;
const styles = new Map(data.styles);
const scopes = new Map(data.scopes);
const dimensions = getUnique(data.scores.map((row) => String(row.dimension)));
const targets = data.ert[0].target.map((target) => target.toExponential());
const view = {};

const filterByDimension = (series) => series.filter((row) => String(row.dimension) === view.dimension);
const filterByView = (series) => filterByDimension(series).filter((row) => row.problems === view.problems && !view.hidden.has(row.algorithm));
const getVisibleAlgorithms = () => data.algorithms.filter((algorithm) => !view.hidden.has(algorithm));
const getSelectedGroup = () => (scopes.get(view.problems).is_single_problem ? "all" : view.problems);
const formatViewTitle = (problems = view.problems, dimension = view.dimension) =>
  (problems === "all" ? "all problems" : scopes.get(problems).title) + (dimension === "all" ? "" : ` in ${dimension}-D`);

// Set `view` and the controls from the URL. A missing or invalid parameter gets its default.
function readView() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const getParameter = (key, validValues, defaultValue = validValues[0]) =>
    validValues.includes(parameters.get(key)) ? parameters.get(key) : defaultValue;
  view.dimension = getParameter("dimension", dimensions);
  const availableScopes = getUnique(filterByDimension(data.scores).map((row) => row.problems));
  view.problems = getParameter("problems", availableScopes);
  view.target = getParameter("target", targets, targets[Math.min(DEFAULT_TARGET_INDEX, targets.length - 1)]);
  view.hidden = new Set(parameters.getAll("hide"));

  updateSelect($("dimension"), dimensions, view.dimension);
  updateSelect($("problems"), availableScopes, view.problems, (scope) => scopes.get(scope).title);
  updateSelect($("target"), targets, view.target);
  for (const checkbox of $("algorithms").querySelectorAll("input")) checkbox.checked = !view.hidden.has(checkbox.value);
}

function updateSelect(select, values, selectedValue, getTitle = String) {
  if (select.dataset.values !== String(values)) select.replaceChildren(...values.map((value) => new Option(getTitle(value), value)));
  select.value = selectedValue;
  select.dataset.values = values;
}

function changeView(changes) {
  const { hidden, ...selections } = { ...view, ...changes };
  const parameters = new URLSearchParams([...Object.entries(selections), ...[...hidden].map((label) => ["hide", label])]);
  history.replaceState(null, "", "#" + parameters);
  drawView();
}
