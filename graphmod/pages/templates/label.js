"use strict";
const $ = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token");
const pictures = new Map(), outlines = new Map();
let state, pinned = "", index = 0, playing = true, looping = true, busy = false, shown = [], drawn = 0;

async function call(path, body) {
  const headers = { "X-Token": token, "Content-Type": "application/json" };
  const response = await fetch(path, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error || response.statusText);
  return response.json();
}

function complain(error) {
  $("note").textContent = `That did not work: ${error.message}. Is graphmod label still running?`;
}

// The window of frames around `at`, fetched once. Only the latest few are kept.
function windowOf(cache, kind, at) {
  const key = `${state.video}/${Math.floor(at / state.window)}`;
  if (!cache.has(key)) {
    if (cache.size > 20) cache.delete(cache.keys().next().value);
    cache.set(key, call(`/${kind}/${key}`).catch((error) => { cache.delete(key); throw error; }));
  }
  return cache.get(key);
}

function pathOf(node) {
  const path = new Path2D();
  for (const ring of node.rings) {
    ring.forEach(([x, y], at) => (at ? path.lineTo(x + 0.5, y + 0.5) : path.moveTo(x + 0.5, y + 0.5)));
    path.closePath();
  }
  return path;
}

function paint(canvas, image, [left, top, width], nodes, fill) {
  const pen = canvas.getContext("2d"), scale = canvas.width / width, [high, wide] = state.videos[state.video].size;
  pen.resetTransform();
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.setTransform(scale, 0, 0, scale, -left * scale, -top * scale);
  pen.drawImage(image, 0, 0, wide, high);
  pen.lineJoin = "round";
  for (const node of nodes) {
    const path = pathOf(node), asked = state.question?.nodes.includes(node.node);
    pen.fillStyle = "#00be8c55";
    if (node.moving && fill) pen.fill(path, "evenodd");
    pen.strokeStyle = asked ? "#ffd23f" : node.moving ? "#00be8c" : "#ffffffaa";
    pen.lineWidth = (asked ? 4 : 2) / scale;
    pen.setLineDash(asked || node.moving ? [] : [5 / scale, 5 / scale]);
    pen.stroke(path);
  }
}

async function draw() {
  const turn = ++drawn, at = index, video = state.videos[state.video], [height, width] = video.size, image = new Image();
  const [frames, nodes] = await Promise.all([windowOf(pictures, "pictures", at), windowOf(outlines, "outlines", at)]);
  image.src = frames[at];
  await image.decode();
  if (turn !== drawn) return;
  shown = nodes[at];
  Object.assign($("view"), { width: 1280, height: Math.round((1280 * height) / width) });
  paint($("view"), image, [0, 0, width], shown, true);
  const asked = shown.find((node) => state.question?.nodes.includes(node.node));
  if (asked) {
    const [left, top, right, bottom] = asked.box, side = Math.max(right - left, 1.2 * (bottom - top), width / 8) * 1.7;
    const corner = (middle, span, limit) => (span > limit ? (limit - span) / 2 : Math.min(Math.max(middle - span / 2, 0), limit - span));
    paint($("zoom"), image, [corner((left + right) / 2, side, width), corner((top + bottom) / 2, side / 1.2, height), side], [asked], false);
  }
  $("scrub").value = at;
  $("position").textContent = `${at + 1} / ${video.stop}`;
  Object.assign($("view").dataset, { frame: at, answers: state.answers.length });
}

function show(next, stay) {
  state = next;
  outlines.clear();
  const { question, answers, videos } = state, video = videos[state.video];
  Object.assign($("scrub"), { min: video.start, max: video.stop - 1 });
  $("videos").replaceChildren(new Option(pinned ? "All videos" : `All videos (now ${video.name})`, ""), ...videos.map((v, at) => new Option(v.name, at)));
  Object.assign($("videos"), { value: pinned, disabled: videos.length < 2 });
  if (videos.length < 2) $("videos").value = 0;
  $("ask").textContent = question ? "Is this a moving object?" : "Nothing left to ask";
  $("guess").textContent = question ? `Counted as ${question.score > 0 ? "moving" : "static"} for now` : "";
  for (const id of ["moving", "static", "skip", "back"]) $(id).disabled = !question;
  $("undo").disabled = !answers.length;
  const marks = Array.from({ length: Math.max(20, answers.length) }, (_, at) => answers[at] ?? "");
  $("tally").replaceChildren(...marks.slice(-100).map((className) => Object.assign(document.createElement("i"), { className })));
  $("note").textContent = `${answers.length} saved.` + (state.changed ? ` That changed ${state.changed} outlines.` : "");
  if (stay) return draw();
  return toQuestion();
}

function toQuestion() {
  looping = Boolean(state.question);
  index = state.question?.first ?? state.videos[state.video].start;
  play(true);
  return draw();
}

function play(on) {
  playing = on;
  $("play").firstChild.textContent = on ? "Pause" : "Play";
}

function seek(to) {
  const video = state.videos[state.video];
  [looping, index] = [false, Math.min(Math.max(to, video.start), video.stop - 1)];
  play(false);
  draw().catch(complain);
}

// A click keeps the frame on screen, so its reply must be about this video.
async function send(path, body, stay) {
  if (busy) return;
  busy = true;
  const video = stay ? state.video : pinned;
  try {
    await show(await call(video === "" ? path : `${path}?video=${video}`, body), stay);
  } catch (error) {
    complain(error);
  }
  busy = false;
}

for (const label of ["moving", "static", "skip"]) {
  $(label).onclick = () => send("/answer", { video: state.video, node: state.question.nodes[0], label });
}
$("undo").onclick = () => send("/undo", {}, !looping);
$("play").onclick = () => play(!playing);
$("back").onclick = () => toQuestion().catch(complain);
$("scrub").oninput = () => seek(Number($("scrub").value));
$("videos").onchange = () => { pinned = $("videos").value; $("videos").blur(); send("/state"); };
$("view").onclick = (event) => {
  const scale = state.videos[state.video].size[1] / $("view").clientWidth, [x, y] = [event.offsetX * scale, event.offsetY * scale];
  const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]), pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.lineWidth = 12 * scale;
  const hits = shown.filter((node) => pen.isPointInPath(pathOf(node), x, y, "evenodd") || pen.isPointInStroke(pathOf(node), x, y));
  const node = hits.sort((a, b) => area(a) - area(b))[0];
  if (!node) return;
  [looping, index] = [false, Number($("view").dataset.frame)];
  play(false);
  send("/answer", { video: state.video, node: node.node, label: node.moving ? "static" : "moving" }, true);
};
onkeydown = (event) => {
  const key = event.key.toLowerCase(), step = { arrowleft: -1, arrowright: 1 }[key];
  const button = event.ctrlKey || event.metaKey ? { z: "undo" }[key] : { m: "moving", s: "static", k: "skip", u: "undo", q: "back", " ": "play" }[key];
  if (!state || event.altKey || !(button || step)) return;
  event.preventDefault();
  if (step) seek(index + step);
  else if (!event.repeat) $(button).click();
};

async function tick() {
  if (state && playing && !busy) {
    const video = state.videos[state.video], question = looping && state.question;
    // A brief sighting gets a few frames on each side, so that its movement shows.
    const pad = question && question.last - question.first < 8 ? 3 : 0;
    const first = Math.max(video.start, question ? question.first - pad : 0);
    const last = Math.min(video.stop - 1, question ? question.last + pad : Infinity);
    index = index >= last || index < first ? first : index + 1;
    await draw().catch((error) => { play(false); complain(error); });
  }
  setTimeout(tick, 50);
}
send("/state").then(tick);
