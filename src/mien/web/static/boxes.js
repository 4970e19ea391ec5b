// The marks on a picture: a box for each face, the lines of its points, pose and gaze, and tags where they fit.

import { element, fromTemplate, refill } from "./dom.js";
import { answer, colourOfFace } from "./measures.js";

const [TAG_HEIGHT, TAG_PADDING, GAP] = [20, 12, 3];
const ruler = Object.assign(new OffscreenCanvas(1, 1).getContext("2d"), { font: "600 13px system-ui, sans-serif" });

export const idOf = (row) => row.track ?? row.face;

export function showBoxes({ boxes, tags, stage, width, height, picked }, faces, current) {
  const room = { width: stage.clientWidth, height: stage.clientHeight };
  const [across, down] = [room.width / width, room.height / height];
  const places = new Map(faces.map((row) => [row, { left: row.x1 * across, top: row.y1 * down, width: (row.x2 - row.x1) * across, height: (row.y2 - row.y1) * down }]));

  function put(mark, row, place) {
    for (const [side, whole] of Object.entries({ left: "width", width: "width", top: "height", height: "height" })) {
      mark.style[side] = `${(100 * place[side]) / room[whole]}%`;
    }
    mark.style.setProperty("--colour", colourOfFace(row));
  }

  refill(boxes, faces, () => fromTemplate("box"), (box, row) => {
    put(box, row, places.get(row));
    markCurrent(box, row, current);
    box.ariaLabel = `${row.track == null ? "Face" : "Track"} ${idOf(row)}, ${answer(row)}`;
    box.classList.toggle("unsure", row.uncertain);
    for (const path of box.querySelectorAll("path")) path.setAttribute("d", (row.usable !== false && row.drawing?.[path.classList[0]]) || "");
  });

  // A tag hides neither a face nor a tag. Only a face that the user picked gets one at any cost.
  const taken = [...places.values()];
  const rank = (row) => (idOf(row) === picked ? Infinity : row.x2 - row.x1);
  tags.replaceChildren(...faces.toSorted((a, b) => rank(b) - rank(a)).flatMap((row) => {
    const own = places.get(row);
    const choices = [`${idOf(row)} · ${answer(row)}`, `${idOf(row)}`].flatMap((text) => placesFor(text, own, room));
    const free = choices.find((place) => taken.every((other) => other === own || !overlaps(place, other)));
    const place = free ?? (idOf(row) === picked ? choices[0] : null);
    if (!place) return [];
    const tag = element("span", {}, place.text);
    taken.push(place);
    put(tag, row, place);
    return [tag];
  }));
}

// Tab stops only at the current face; the arrow keys go on from there.
export function markCurrent(control, row, current) {
  control.value = idOf(row);
  control.ariaPressed = row === current;
  control.tabIndex = row === current ? 0 : -1;
}

// Above the box, below it, or inside a tall one.
function placesFor(text, box, room) {
  const width = ruler.measureText(text).width + TAG_PADDING;
  const left = Math.max(0, Math.min(room.width - width, box.left + (box.width - width) / 2));
  const bottom = box.top + box.height;
  const inside = box.height > 4 * TAG_HEIGHT ? [Math.min(bottom, room.height) - TAG_HEIGHT - 2 * GAP] : [];
  return [box.top - TAG_HEIGHT - GAP, bottom + GAP, ...inside]
    .filter((top) => top >= 0 && top + TAG_HEIGHT <= room.height)
    .map((top) => ({ text, left, top, width, height: TAG_HEIGHT }));
}

function overlaps(a, b) {
  return a.left < b.left + b.width && b.left < a.left + a.width && a.top < b.top + b.height && b.top < a.top + a.height;
}
