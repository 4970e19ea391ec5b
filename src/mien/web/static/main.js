// The page: files and the camera come in here.

import { call } from "./api.js";
import { openCamera, watch } from "./camera.js";
import { addCard, isUnsaved, noteChange } from "./cards.js";
import { page, pause } from "./dom.js";
import { chosen, dropped, sortOut } from "./files.js";
import { colours } from "./measures.js";
import { reading, server, take } from "./queue.js";
import { settingsFor } from "./settings.js";
import { addEvents, hasEvents } from "./study.js";

let cameraRun = null;

async function connect() {
  while (true) {
    try {
      Object.assign(server, await call("GET", "v1/model"));
      break;
    } catch (error) {
      page.notice.textContent = error.message;
      await pause(2000);
    }
  }
  for (const [name, colour] of Object.entries(server.colours)) colours.set(name, colour);
  [page.drop.hidden, page.notice.textContent] = [false, ""];
}

async function receive(entries) {
  await connected;
  if (!page.settings.checkValidity()) {
    page.settings.parentElement.open = true;
    page.notice.textContent = "Nothing was read, because a setting is wrong.";
    return page.settings.reportValidity();
  }
  const { tasks, events, skipped } = sortOut(entries, settingsFor({}), server.suffixes);
  if (events.length) addEvents(events);
  if (tasks.length || !events.length) take(tasks.map((task) => ({ ...task, isStudy: hasEvents() })), skipped);
  else noteChange();
}

async function toggleCamera() {
  if (cameraRun) return cameraRun.abort();
  const run = (cameraRun = new AbortController());
  [page.camera.textContent, page.notice.textContent] = ["Stop the camera", "If the browser asks, allow the camera."];
  try {
    const stream = await openCamera();
    const result = Object.assign(addCard(run, "camera"), { onRemove: () => run.abort() });
    page.notice.textContent = "";
    await watch(stream, result, settingsFor({}), run.signal);
  } catch (error) {
    page.notice.textContent = error.message;
  }
  [cameraRun, page.camera.textContent] = [null, "Use the camera"];
  noteChange();
}

for (const [control, input] of [[page.choose, page.files], [page.browse, page.folder]]) {
  control.onclick = () => input.click();
  input.onchange = () => {
    receive(chosen(input.files));
    input.value = "";
  };
}
page.camera.onclick = toggleCamera;
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  page.drop.classList.toggle("over", event.type === "dragover");
  if (event.type !== "drop" || !event.dataTransfer.types.includes("Files")) return;
  dropped(event.dataTransfer).then(receive, (error) => (page.notice.textContent = `That could not be opened: ${error.message}`));
};
window.onbeforeunload = (event) => (isUnsaved || reading || cameraRun ? event.preventDefault() : undefined);
const connected = connect();
