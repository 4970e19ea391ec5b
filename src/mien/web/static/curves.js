// A track's measures over time, one small chart for each.

import { element } from "./dom.js";
import { groupsOf, shareOf } from "./measures.js";

const [WIDTH, HEIGHT, MARGIN] = [1000, 44, 2];
const LEAST_SPAN = 1; // degrees, so that noise does not fill a chart

export class Curves {
  root = element("div", { className: "curves" });
  #charts = new Map(); // by group and name
  #title = this.root.appendChild(element("h3"));

  // `rows` are one track's, and `endOf` gives the time at which a row's frame ends.
  draw(rows, endOf, times) {
    this.#title.textContent = `Track ${rows[0].track} over time`;
    const usable = rows.filter((row) => row.usable !== false);
    const { Probabilities, ...groups } = groupsOf(rows[0]);
    // Without a neutral class there are no intensities.
    for (const [title, measures] of Object.entries("p_neutral" in rows[0] ? groups : { Probabilities, ...groups })) {
      for (const measure of measures) {
        const known = usable.filter((row) => measure.of(row) != null);
        const chart = this.#charts.get(title + measure.name) ?? (known.length ? this.#add(title, measure) : null);
        if (chart) plot(chart.canvas, measure, known, endOf, times);
      }
    }
  }

  // The values at the present moment.
  read(row) {
    for (const { measure, value } of this.#charts.values()) {
      value.textContent = row && row.usable !== false && measure.of(row) != null ? measure.text(measure.of(row)) : "";
    }
  }

  #add(title, measure) {
    const group = [...this.root.children].find((each) => each.ariaLabel === title)
      ?? this.root.appendChild(element("details", { ariaLabel: title, open: title !== "Head and gaze" }, element("summary", {}, title)));
    const chart = { measure, value: element("span"), canvas: element("canvas", { width: WIDTH, height: HEIGHT, ariaHidden: "true" }) };
    group.append(element("div", { className: "strip" }, element("span", {}, measure.name), element("div", {}, chart.canvas), chart.value));
    this.#charts.set(title + measure.name, chart);
    return chart;
  }
}

// A line breaks where the face is away or not usable.
function plot(canvas, measure, rows, endOf, times) {
  const values = rows.map(measure.of);
  const span = measure.fitsData ? spanOf(values) : measure.span;
  const x = (time) => WIDTH * shareOf(time, times);
  const y = (value) => HEIGHT - MARGIN - (HEIGHT - 2 * MARGIN) * shareOf(value, span);
  const [line, area] = [new Path2D(), new Path2D()];
  rows.forEach((row, at) => {
    const [start, end, level] = [x(row.time_s), x(endOf(row)), y(values[at])];
    if (!at || endOf(rows[at - 1]) < row.time_s) [line.moveTo(start, level), area.moveTo(start, y(0))];
    for (const path of [line, area]) path.lineTo(start, level);
    if (endOf(row) !== rows[at + 1]?.time_s) [line.lineTo(end, level), area.lineTo(end, level), area.lineTo(end, y(0))];
  });
  const context = canvas.getContext("2d");
  context.reset();
  Object.assign(context, { strokeStyle: measure.colour, fillStyle: `${measure.colour}55`, lineWidth: 3, lineJoin: "round", lineCap: "round" });
  context.fill(area);
  context.stroke(line);
  canvas.title = values.length ? `From ${measure.text(span[0])} to ${measure.text(span[1])}` : "";
}

function spanOf(values) {
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0]));
  const room = Math.max(0, LEAST_SPAN - (high - low)) / 2;
  return [low - room, high + room];
}
