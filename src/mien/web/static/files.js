// From what the user drops to tasks, each of which is one upload. An entry is a file and its path as its `name`.

import { crc32 } from "./zip.js";

const EVENTS = /\.(tsv|csv|txt|xlsx|log|eaf)$/i;
const VIDEO = /\.(mp4|m4v|mov|3gp|mkv|webm|avi|mts|m2ts|mpg|mpeg|wmv)$/i;
const FEWEST_VIEWS = 5;

export function chosen(files) {
  return [...files].map((file) => ({ name: file.webkitRelativePath || file.name, file }));
}

// Folders are searched. The list of what was dropped is gone after the first await.
export async function dropped({ items }) {
  const tops = [...items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  return (await Promise.all(tops.map(([entry, file]) => (entry?.isDirectory ? search(entry) : chosen([file]))))).flat();
}

async function search(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [{ name: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) }];
  const [reader, found] = [entry.createReader(), []];
  for (let more; (more = await new Promise((...ends) => reader.readEntries(...ends))).length; ) found.push(...more);
  return (await Promise.all(found.map(search))).flat();
}

// A file that the user names is always read. Of a folder, only media is, and the events beside its videos.
export function sortOut(entries, settings, suffixes) {
  const isFound = ({ name }) => name.includes("/");
  const visible = entries.filter(({ name }) => !name.includes("/.")).sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const hasVideo = settings.rate || visible.some(({ name }) => VIDEO.test(name));
  const { tasks = [], events = [], skipped = [] } = Object.groupBy(withViewsJoined(visible, settings), (entry) => {
    if (entry.views) return "tasks";
    const isExport = isValues(entry.file, settings.modality);
    if (EVENTS.test(entry.name) && !isExport) return !isFound(entry) || (hasVideo && !/readme|participants/i.test(entry.file.name)) ? "events" : "skipped";
    return isExport || !isFound(entry) || [...suffixes, ".zip"].some((end) => entry.name.toLowerCase().endsWith(end)) ? "tasks" : "skipped";
  });
  return { tasks, events, skipped: skipped.map(({ name }) => name) };
}

// A thermal camera's export has the same suffixes as events.
function isValues({ name }, modality) {
  return modality === "thermal" && /\.(npy|csv|tsv|txt|asc)$/i.test(name) && !/event/i.test(name);
}

// Pictures that may be one input go up together. The server decides, and reads them one by one if they are not.
function withViewsJoined(entries, { modality, rate }) {
  return [...Map.groupBy(entries, ({ name }) => name.replace(/\/?[^/]*$/, ""))].flatMap(([folder, own]) => {
    const numbered = own.filter(({ file }) => /\d.*\./.test(file.name) && (file.type.startsWith("image/") || (rate && isValues(file, modality))));
    const families = Map.groupBy(numbered, ({ file }) => file.name.replace(/[\d._-]/g, "").toLowerCase());
    const family = [...families.values()].reduce((most, each) => (each.length > most.length ? each : most), []);
    const parameters = own.filter(({ file }) => file.name === "parameters.cfg");
    const isSaid = modality === "lightfield" || parameters.length || /^(view|input_cam)/i.test(family[0]?.file.name);
    const isSquare = modality === "auto" && Number.isInteger(Math.sqrt(family.length)) && /^\D*0*[01]\D/.test(family[0]?.file.name);
    const isOne = rate ? family.length > 1 : family.length >= FEWEST_VIEWS && (isSaid || isSquare);
    if (!isOne) return own;
    const views = [...family, ...parameters];
    return [{ name: folder || `${family[0].name} to ${family.at(-1).name}`, views }, ...own.filter((entry) => !views.includes(entry))];
  });
}

// Equal only for the same input under the same name, whose new result then takes the place of the old.
export async function identityOf({ name, file, views, member }) {
  const whole = file ?? new Blob(views.map((view) => view.file));
  const samples = [0, 0.5, 1].map((share) => Math.max(0, Math.floor(share * (whole.size - 2 ** 20))));
  return JSON.stringify([name, member, whole.size, await crc32(new Blob(samples.map((start) => whole.slice(start, start + 2 ** 20))))]);
}
