// A recording's lanes and curves, which share one axis of time.

import { Curves } from "./curves.js";
import { button, counted, element } from "./dom.js";
import { colourOf, shareOf } from "./measures.js";

const [LANE_PIXELS, LANE_HEIGHT, MOST_LANES] = [1600, 26, 12];

export class Timeline {
  onSeek = () => {};

  constructor(result) {
    this.frames = [...Map.groupBy(result.rows.filter((row) => row.frame != null), (row) => row.frame).values()];
    this.times = this.frames.map(([row]) => row.time_s);
    const endOf = endsOf(this.times);
    const span = [0, (this.length = endOf(this.frames.at(-1)[0]))];
    const tracks = Map.groupBy(result.rows.filter((row) => row.status === "ok"), (row) => row.track);
    const longest = [...tracks].sort((a, b) => b[1].length - a[1].length).slice(0, MOST_LANES);
    const lanes = longest.toSorted((a, b) => a[0] - b[0]).map(([track, rows]) => {
      const jump = () => {
        result.pick(track);
        if (!this.frames[lastAtOrBefore(this.times, this.time)].some((row) => row.track === track)) this.onSeek(rows[0].time_s);
      };
      const chart = element("div", { onpointerdown: () => result.pick(track) }, lane(rows, endOf, span));
      return element("div", { className: "strip lane" }, button(`Track ${track}`, jump), chart);
    });

    const curves = new Curves();
    let drawn;
    const draw = (track) => track !== drawn && curves.draw(tracks.get((drawn = track)), endOf, span);
    if (tracks.size) draw(longest[0][0]);
    result.onFace = (row) => {
      if (row) draw(row.track);
      curves.read(row);
    };
    this.root = element("div", { className: "timeline" }, ...lanes, key(tracks), curves.root);
    this.root.onpointerdown = this.root.onpointermove = ({ target, buttons, clientX }) => {
      const { left, right } = target.getBoundingClientRect();
      if (buttons && target.matches("canvas")) this.onSeek(this.length * shareOf(clientX, [left, right]));
    };
    const shown = tracks.size > MOST_LANES ? `; the ${MOST_LANES} longest have a lane` : "";
    this.summary = `${counted(this.frames.length, "frame")}, ${counted(tracks.size, "track")}${shown}`;
  }

  // Gives the rows of the frame that shows then.
  moveTo(time) {
    this.time = time;
    this.root.style.setProperty("--at", `${(100 * time) / this.length}%`);
    return this.frames[lastAtOrBefore(this.times, time)];
  }
}

// A frame lasts until the next one, since the frames that are read are not evenly spaced.
export function endsOf(times) {
  const step = times.length > 1 ? (times.at(-1) - times[0]) / (times.length - 1) : 0.1;
  const ends = new Map(times.map((time, at) => [time, times[at + 1] ?? time + step]));
  return (row) => ends.get(row.time_s);
}

export function lastAtOrBefore(times, time) {
  let [low, high] = [0, times.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (times[middle] <= time + 0.001) low = middle;
    else high = middle - 1;
  }
  return low;
}

function lane(rows, endOf, span) {
  const canvas = element("canvas", { width: LANE_PIXELS, height: LANE_HEIGHT, ariaHidden: "true" });
  const context = canvas.getContext("2d");
  for (const row of rows) {
    const [left, right] = [row.time_s, endOf(row)].map((time) => Math.round(LANE_PIXELS * shareOf(time, span)));
    const height = row.usable === false ? 2 : row.uncertain ? 10 : LANE_HEIGHT;
    context.clearRect(left, 0, right - left + 1, LANE_HEIGHT);
    context.fillStyle = colourOf(row.usable === false ? "neutral" : row.expression);
    context.fillRect(left, (LANE_HEIGHT - height) / 2, right - left + 1, height);
  }
  return canvas;
}

function key(tracks) {
  const names = new Set([...tracks.values()].flat().filter((row) => row.usable !== false).map((row) => row.expression));
  const entries = [...names].map((name) => {
    const entry = element("span", { className: "key" }, name);
    entry.style.setProperty("--colour", colourOf(name));
    return entry;
  });
  return element("div", { className: "row soft" }, ...entries, tracks.size ? "A thin band is uncertain, and a line is not usable." : "");
}
