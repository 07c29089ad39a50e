// Draw one frame of each kind of scene. Positions are in the unit square, with y pointing up.
const sceneContext = $("scene").getContext("2d");
const SIZE = $("scene").width;
const BLUE = "#0072b2";
const ORANGE = "#d55e00";
const GREY = "#ccc";
const TRAIL_LENGTH = 4;
const toPixels = ([x, y]) => [SIZE * x, SIZE * (1 - y)];

function drawMarker(position, radius, fill, stroke) {
  sceneContext.beginPath();
  sceneContext.arc(...toPixels(position), radius, 0, 2 * Math.PI);
  Object.assign(sceneContext, { fillStyle: fill, strokeStyle: stroke, lineWidth: radius > 6 ? 3 : 1 });
  sceneContext.fill();
  sceneContext.stroke();
}

function drawPath(positions, strokeStyle, lineWidth) {
  sceneContext.beginPath();
  for (const position of positions) sceneContext.lineTo(...toPixels(position));
  Object.assign(sceneContext, { strokeStyle, lineWidth, lineJoin: "round" }).stroke();
}

function drawGrid(context, rows, size, getColour) {
  const side = size / rows.length;
  rows.forEach((row, i) => [...row].forEach((cell, j) => {
    context.fillStyle = getColour(cell);
    context.fillRect(j * side, i * side, side, side);
  }));
}

function drawRecentPoints(index, getPosition) {
  for (let age = Math.min(TRAIL_LENGTH, index); age >= 0; age--) {
    sceneContext.globalAlpha = 1 / (1 + age);
    for (const point of data.frames[index - age].points) drawMarker(getPosition(point), 5, ORANGE, "#fff");
  }
}

const contours = createElement("canvas", { width: SIZE, height: SIZE });
if (data.heights) drawGrid(contours.getContext("2d"), [...data.heights].reverse(), SIZE, (level) => `hsl(205 55% ${22 + 5.4 * level}%)`);

const SCENE_RENDERERS = {
  box(frame, index) {
    const getPosition = (point) => point.map((coordinate) => (coordinate + 5) / 10);
    const [x, y] = getPosition(data.minimum);
    sceneContext.drawImage(contours, 0, 0);
    for (const sign of [-1, 1]) drawPath([[x - 0.012, y - 0.012 * sign], [x + 0.012, y + 0.012 * sign]], "#fff", 2);
    drawRecentPoints(index, getPosition);
    drawMarker(getPosition(frame.best), 12, "#0000", "#ffe14d");
    sceneContext.fillStyle = "#fff";
    if (frame.current) sceneContext.fillRect(...toPixels(getPosition(frame.current)).map((pixel) => pixel - 5), 10, 10);
  },
  pareto(frame, index) {
    const getPosition = ([a, b]) => [0.04 + 0.92 * a, 0.04 + (0.92 * b) / 5];
    drawPath([[0, 5], [0, 0], [1, 0]].map(getPosition), GREY, 1);
    drawPath(Array.from({ length: 51 }, (_, k) => getPosition([(k / 50) ** 2, 1 - k / 50])), "#000", 2);
    drawRecentPoints(index, getPosition);
    for (const point of frame.front) drawMarker(getPosition(point), 7, "#0000", BLUE);
  },
  tours(frame) {
    const scale = frame.grid ? 0.46 : 0.94;
    const offset = frame.grid ? 0.51 : 0.03;
    const positions = data.cities.map(([x, y]) => [offset + (scale * x) / 1000, 0.03 + (scale * y) / 1000]);
    const closeTour = (tour) => [...tour, ...tour.slice(0, 1)].map((city) => positions[city]);
    drawPath(closeTour(frame.best), frame.tour || frame.grid ? GREY : BLUE, frame.tour ? 6 : 3);
    if (frame.tour) drawPath(closeTour(frame.tour), BLUE, 2);
    for (const position of positions) drawMarker(position, 3, "#000", "#000");
    if (frame.grid) drawGrid(sceneContext, frame.grid, SIZE * 0.55, (isOn) => (isOn ? BLUE : "#e8eef4"));
  },
  spins(frame) {
    drawGrid(sceneContext, frame.spins.match(new RegExp(`.{${data.side}}`, "g")), SIZE, (spin) => (spin === "1" ? "#0b4f86" : "#dbe9f5"));
  },
};
