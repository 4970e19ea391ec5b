// A study: the videos on the page and events files, which the server turns into a report and tables.

import { call, formOf } from "./api.js";
import { cards, changes } from "./cards.js";
import { button, counted, element, page, save } from "./dom.js";
import { reading, take } from "./queue.js";
import { settingsFor, withSettingNames } from "./settings.js";
import { csvOf } from "./table.js";
import { zipOf } from "./zip.js";

const OUTPUTS = { "report.html": "Save the report", "trials.csv": "Save the trials table", "curves.csv": "Save the curves table" };
const events = new Map(); // files by path, so that a corrected one takes the place of the old
let run = null;

export const hasEvents = () => events.size > 0;

export function addEvents(entries) {
  for (const { name, file } of entries) events.set(name, file);
}

async function update() {
  run?.abort();
  const { signal } = (run = new AbortController());
  const videos = [...cards.values()].filter((result) => result.rows[0]?.frame != null);
  page.study.hidden = !events.size;
  page.parts.textContent = `${counted(videos.length, "video")}, with the events of ${events.size === 1 ? [...events.keys()] : counted(events.size, "file")}`;
  for (const part of [page.fault, page.outputs, page.remarks]) part.replaceChildren();
  if (!events.size) return;
  if (reading) return page.outputs.append("The report is made once the videos are read.");
  if (!videos.length) return page.outputs.append("Now drop the videos. If this file is a thermal camera's export instead, choose “thermal” under Settings and drop it again.");
  page.outputs.append("Making the report…");
  try {
    const file = await zipOf([["tables/faces.csv", csvOf(videos.flatMap((result) => result.rows))], ...events], "study.zip");
    const { files, notices } = await call("POST", "v1/studies", { body: formOf({ ...Object.fromEntries(new FormData(page.design)), file }), signal });
    page.outputs.replaceChildren(...Object.entries(OUTPUTS).map(([name, text]) => button(text, () => save(name, new Blob([files[name]])))));
    page.outputs.firstChild.className = "primary";
    page.remarks.append(...[...videos.flatMap((result) => result.notices), ...notices].map((text) => element("p", { className: "warning" }, withSettingNames(text))), ...offerToReread(videos));
  } catch (error) {
    if (signal.aborted) return;
    page.outputs.replaceChildren();
    page.fault.textContent = error.name === "NotReadableError" ? "An events file has changed since it was dropped. Drop it again." : withSettingNames(error.message);
    page.design.parentElement.open = true;
  }
}

function offerToReread(videos) {
  const { fps, main_face: mainFace } = settingsFor({ isStudy: true });
  const unfit = videos.filter(({ task, settings }) => task && (settings.fps !== fps || settings.main_face !== mainFace));
  const again = button("Read again for the study", () => take(unfit.map(({ task }) => ({ ...task, isStudy: true }))));
  return unfit.length ? [element("p", {}, `Other frames or faces were kept of ${counted(unfit.length, "video")} than Settings has for a study.`, again)] : [];
}

changes.addEventListener("change", update);
page.design.onsubmit = (event) => {
  event.preventDefault();
  update();
};
page.leave.onclick = () => [events.clear(), update()];
