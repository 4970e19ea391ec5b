// A video's timeline, and scrubbing along it.

import { colourOf, counted, element } from "./view.js";

const LANE_PIXELS = 1600;
const MOST_LANES = 12;

export async function showVideo(result, file, stills) {
  const frames = [...Map.groupBy(result.rows.filter((row) => row.frame != null), (row) => row.frame).values()];
  const times = frames.map(([row]) => row.time_s);
  const step = times.length > 1 ? (times.at(-1) - times[0]) / (times.length - 1) : 0.1;
  const length = times.at(-1) + step;
  const tracks = Map.groupBy(result.rows.filter((row) => row.status === "ok"), (row) => row.track);
  const video = await playable(file);
  if (video) result.useMedia(video);
  // Without the video itself, only the frames that came as stills can be shown.
  const stops = video ? times : stills.map((still) => still.time_s);

  const slider = element("input", { type: "range", max: stops.length - 1, value: 0, ariaLabel: "Time" });
  const [clock, lanes] = [element("output"), element("div", { className: "lanes" })];
  for (const [track, rows] of [...tracks].sort((a, b) => b[1].length - a[1].length).slice(0, MOST_LANES).sort((a, b) => a[0] - b[0])) {
    lanes.append(element("span", {}, `Track ${track}`), lane(rows, step, length));
  }

  function draw(time) {
    result.showFaces(frames[lastAtOrBefore(times, time)]);
    clock.value = slider.ariaValueText = `${minutes(time)} / ${minutes(length)}`;
    lanes.style.setProperty("--at", `${(100 * time) / length}%`);
  }

  async function seek(stop) {
    slider.value = stop;
    if (video) video.currentTime = stops[stop] + 0.002;
    else await result.showPicture(stills[stop].picture);
    draw(stops[slider.value]);
  }

  slider.oninput = () => seek(Number(slider.value));
  lanes.onpointerdown = lanes.onpointermove = (event) => {
    const { left, width } = lanes.getBoundingClientRect();
    if (event.buttons) seek(lastAtOrBefore(stops, ((event.clientX - left) / width) * length));
  };
  const row = element("div", { className: "row" }, slider, clock);
  if (video) {
    const play = element("button", { onclick: () => (video.paused ? video.play() : video.pause()) }, "Play");
    const follow = () => {
      slider.value = lastAtOrBefore(stops, video.currentTime);
      draw(video.currentTime);
      if (!video.paused) requestAnimationFrame(follow);
    };
    video.onplay = video.onpause = () => {
      play.textContent = video.paused ? "Play" : "Pause";
      follow();
    };
    video.onseeked = () => draw(video.currentTime);
    row.prepend(play);
  }
  result.controls.append(row, lanes, key(tracks));
  await seek(0);
  const shown = tracks.size > MOST_LANES ? `; the ${MOST_LANES} longest have a timeline` : "";
  return `${counted(frames.length, "frame")}, ${counted(tracks.size, "track")}${shown}`;
}

function playable(file) {
  const video = element("video", { src: URL.createObjectURL(file), playsInline: true, preload: "auto" });
  return new Promise((resolve) => {
    video.onloadeddata = () => resolve(video.videoWidth ? video : null);
    video.onerror = () => resolve(null);
    setTimeout(resolve, 4000, null); // phones may load nothing before a tap
  });
}

function lane(rows, step, length) {
  const canvas = element("canvas", { width: LANE_PIXELS, height: 26, ariaHidden: "true" });
  const context = canvas.getContext("2d");
  for (const row of rows) {
    const [left, right] = [row.time_s, row.time_s + step].map((time) => Math.round((LANE_PIXELS * time) / length));
    context.clearRect(left, 0, right - left + 1, 26);
    context.fillStyle = colourOf(row.expression);
    context.fillRect(left, row.uncertain ? 9 : 0, right - left + 1, row.uncertain ? 8 : 26);
  }
  return canvas;
}

function key(tracks) {
  const names = new Set([...tracks.values()].flat().map((row) => row.expression));
  const entries = [...names].map((name) => {
    const entry = element("span", { className: "key" }, name);
    entry.style.setProperty("--colour", colourOf(name));
    return entry;
  });
  return element("div", { className: "row soft" }, ...entries, names.size ? "A thin band is uncertain." : "");
}

function lastAtOrBefore(times, time) {
  let [low, high] = [0, times.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (times[middle] <= time + 0.001) low = middle;
    else high = middle - 1;
  }
  return low;
}

function minutes(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}
