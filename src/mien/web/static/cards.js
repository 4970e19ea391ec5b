// The results on the page: each input has one card, and each card a source of its own in the table.

import { button, counted, element, page, save } from "./dom.js";
import { addFocus } from "./field.js";
import { Result } from "./result.js";
import { csvOf } from "./table.js";
import { showVideo } from "./video.js";

export const cards = new Map(); // by the identity of their input
export const changes = new EventTarget();
export let isUnsaved = false;

// It takes the name and the place of an earlier result for the same input.
export function addCard(identity, name) {
  const old = cards.get(identity);
  const result = new Result(old?.name ?? freeName(name));
  if (old) old.root.replaceWith(result.root);
  else page.results.prepend(result.root);
  old?.onRemove();
  cards.set(identity, result);
  result.buttons.append(button("Remove", () => [removeCard(identity), page.choose.focus({ preventScroll: true })]));
  return result;
}

export function removeCard(identity) {
  cards.get(identity).onRemove();
  cards.get(identity).root.remove();
  cards.delete(identity);
  noteChange();
}

export function noteChange() {
  isUnsaved = cards.values().some((result) => result.rows.length);
  page.download.hidden = !isUnsaved;
  changes.dispatchEvent(new Event("change"));
}

function freeName(name) {
  const taken = new Set(cards.values().map((result) => result.name));
  let free = name;
  for (let number = 2; taken.has(free); number++) free = name.replace(/(\.\w+)?$/, ` (${number})$&`);
  return free;
}

// `file` is null for an input that lies in a zip. `readAs` reads the same input again, as the modality that it is given.
export async function fill(result, file, settings, { rows, preview, detail, notices = [] }, readAs) {
  result.add(rows);
  if (!preview) return result.say("", detail ?? "it has no frames");
  const faces = rows.filter((row) => row.status === "ok");
  const { modality } = preview.model;
  result.explain(settings, preview);
  for (const text of (result.notices = notices)) result.note(text);
  if (modality === "thermal" && faces.length && faces.every((row) => row.mean_celsius == null)) {
    result.note(settings.units
      ? "There are no temperatures, because this file holds only shades, to which units do not apply. Export its raw values from the camera."
      : "There are no temperatures, because this file holds only shades or raw counts. If its values are degrees, choose their units under Settings, and read it again.");
  }
  if (preview.may_be_thermal) result.note("This is grey or in false colours, so it may be thermal.", button("Read it as thermal", () => readAs("thermal")));
  if (preview.planes && !file && settings.modality === "auto" && !settings.grid) {
    result.note("These pictures were taken for the views of one light field.", button("Read them as photos", () => readAs("visible")));
  }
  result.resize(preview.width, preview.height);
  await result.showPicture(preview.picture);
  // The browser would show other colours than were read, or could stall at the damage.
  const own = modality === "visible" && !detail ? file : null;
  if (preview.stills) return result.say(await showVideo(result, own, preview), detail);
  const doubts = Map.groupBy(faces.filter((row) => row.uncertain), (row) => (row.usable === false ? "not usable" : "uncertain"));
  result.showFaces(rows);
  result.say(faces.length ? [counted(faces.length, "face"), ...[...doubts].map(([doubt, own]) => `${own.length} ${doubt}`)].join(", ") : "No face");
  if (preview.planes) addFocus(result, preview);
  else if (own) result.onZoom = () => showOriginal(result, own);
}

// An enlarged crowd needs more pixels than the preview has.
async function showOriginal(result, file) {
  result.onZoom = () => {};
  if (result.media.naturalWidth === result.width) return;
  const original = element("img", { src: URL.createObjectURL(file), alt: result.name });
  await original.decode().catch(() => {}); // not every browser knows every format
  if (original.naturalWidth === result.width && original.naturalHeight === result.height) result.useMedia(original);
}

page.download.onclick = () => {
  save("faces.csv", csvOf([...cards.values()].flatMap((result) => result.rows)));
  isUnsaved = false;
};
