// Play the frames of an animation, and plot the metrics that they contain.
const MILLISECONDS_PER_FRAME = 80;
const CHART_PADDING = 8;
let timer;

// Add a chart of the metric `name` over the run. Return a function that moves its cursor to a frame.
function createMetricChart(name) {
  const heading = appendElement($("metrics"), "h3");
  const canvas = appendElement($("metrics"), "canvas", { width: 720, height: 130 });
  const context = canvas.getContext("2d");
  const values = data.frames.map((frame) => frame.numbers[name]);
  const definedValues = values.filter((value) => value !== undefined);
  const min = Math.min(...definedValues);
  const max = Math.max(...definedValues);
  const isLog = min > 0 && max > 100 * min;
  const scale = isLog ? Math.log : Number;
  const normalize = (value) => (scale(value) - scale(min)) / (scale(max) - scale(min) || 1);
  const getX = (index) => (canvas.width * data.frames[index].evaluations) / data.frames.at(-1).evaluations;
  const getY = (value) => CHART_PADDING + (canvas.height - 2 * CHART_PADDING) * (1 - normalize(value));
  const textContent = `From ${min} to ${max}${isLog ? ", on a logarithmic scale" : ""}, over the evaluations.`;
  appendElement($("metrics"), "p", { className: "muted", textContent });
  return (frameIndex) => {
    heading.textContent = `${name}: ${values[frameIndex] ?? "none yet"}`;
    context.clearRect(0, 0, canvas.width, canvas.height);
    context.beginPath();
    for (const [index, value] of values.entries()) {
      if (value !== undefined) context.lineTo(getX(index), getY(value));
    }
    Object.assign(context, { strokeStyle: BLUE, fillStyle: ORANGE, lineWidth: 2 }).stroke();
    context.fillRect(getX(frameIndex) - 1, 0, 2, canvas.height);
  };
}

const chartUpdaters = getUnique(data.frames.flatMap((frame) => Object.keys(frame.numbers))).map(createMetricChart);

function showFrame(index) {
  $("frame").value = index;
  $("count").textContent = `${data.frames[index].evaluations.toLocaleString("en")} evaluations`;
  sceneContext.clearRect(0, 0, SIZE, SIZE);
  SCENE_RENDERERS[data.kind](data.frames[index], index);
  for (const updateChart of chartUpdaters) updateChart(index);
}

function advanceFrame() {
  const nextIndex = $("frame").valueAsNumber + 1;
  if (nextIndex < data.frames.length) showFrame(nextIndex);
  else setPlaying(false);
}

function setPlaying(isPlaying) {
  clearInterval(timer);
  timer = isPlaying ? setInterval(advanceFrame, MILLISECONDS_PER_FRAME) : undefined;
  $("play").textContent = isPlaying ? "Pause" : "Play";
}

$("play").onclick = () => {
  if (!timer && $("frame").value === $("frame").max) showFrame(0);
  setPlaying(!timer);
};
$("frame").oninput = () => {
  setPlaying(false);
  showFrame($("frame").valueAsNumber);
};
showFrame(0);
setPlaying(!matchMedia("(prefers-reduced-motion)").matches);
