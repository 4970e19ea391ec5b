// The list beside a picture: a row for each face, and bars for the current one.

import { idOf, markCurrent } from "./boxes.js";
import { element, fromTemplate, refill } from "./dom.js";
import { answer, groupsOf, percent, shareOf } from "./measures.js";

export function showPanels({ list, measures, media, width }, faces, current) {
  measures.replaceChildren(...(current ? barsOf(current) : []));
  refill(list, faces, () => fromTemplate("face"), (panel, row) => {
    const facts = [`${row.track == null ? "Face" : "Track"} ${idOf(row)}`];
    if (row.disparity != null) facts.push(`disparity ${row.disparity.toFixed(2)}, relief ${row.relief.toFixed(2)}`);
    markCurrent(panel.querySelector("button"), row, current);
    panel.querySelector("b").textContent = row.usable === false ? answer(row) : `${answer(row)} ${percent(row.confidence)}`;
    panel.querySelector(".soft").textContent = facts.join(" · ");
    panel.querySelector(".doubt").textContent = row.uncertain ? row.message : "";

    const scale = (media.videoWidth ?? media.naturalWidth) / width;
    const side = 1.25 * Math.max(row.x2 - row.x1, row.y2 - row.y1);
    const cut = [(row.x1 + row.x2 - side) / 2, (row.y1 + row.y2 - side) / 2, side, side].map((each) => each * scale);
    const context = panel.querySelector("canvas").getContext("2d");
    context.clearRect(0, 0, 128, 128);
    if (scale) context.drawImage(media, ...cut, 0, 0, 128, 128);
  });
}

function barsOf(row) {
  return Object.entries(groupsOf(row)).flatMap(([title, measures]) => {
    const bars = measures.filter((measure) => measure.of(row) != null).flatMap((measure) => bar(measure, measure.of(row)));
    return bars.length ? [element("h3", {}, title), element("dl", { className: "bars" }, ...bars)] : [];
  });
}

// It runs from zero, which on a scale with both signs lies in the middle.
function bar({ name, colour, span, text }, value) {
  const shape = element("dd", { className: "bar", ariaHidden: "true" });
  const ends = [shareOf(0, span), shareOf(value, span)];
  shape.style.setProperty("--colour", colour);
  shape.style.setProperty("--from", `${100 * Math.min(...ends)}%`);
  shape.style.setProperty("--to", `${100 * Math.max(...ends)}%`);
  return [element("dt", {}, name), shape, element("dd", {}, text(value))];
}
