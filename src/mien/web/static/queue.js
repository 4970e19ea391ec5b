// Reading tasks one after another, and saying how that went.

import { read } from "./api.js";
import { addCard, cards, changes, fill, noteChange, removeCard } from "./cards.js";
import { button, counted, element, page } from "./dom.js";
import { identityOf } from "./files.js";
import { settingsFor } from "./settings.js";
import { zipOf } from "./zip.js";

const MOST_NAMED = 10;
const waiting = [];
const skipped = [];
export const server = { max_upload: Infinity, suffixes: [] };
export let reading = null;

// `passedOver` names the files that came with these tasks and are not read.
export async function take(tasks, passedOver = []) {
  waiting.push(...tasks.map((task) => [task, settingsFor(task)]));
  skipped.push(...passedOver);
  if (reading) return;
  const { signal } = (reading = new AbortController());
  const bar = page.busy.querySelector("progress");
  const outcomes = []; // true for each input that was read
  [page.busy.hidden, page.notice.textContent] = [false, ""];
  for (let number = 1; waiting.length && !signal.aborted; number++) {
    const [task, settings] = waiting.shift();
    const onProgress = (step, share) => {
      page.step.textContent = `${step} ${task.name} (${number} of ${number + waiting.length})`;
      if (share === undefined) bar.removeAttribute("value");
      else bar.value = share;
    };
    onProgress("Preparing");
    outcomes.push(...(await run(task, settings, signal, onProgress)));
  }
  if (page.busy.contains(document.activeElement)) page.choose.focus();
  [reading, page.busy.hidden] = [null, true];
  const failed = outcomes.filter((isRead) => !isRead).length;
  const tally = `${counted(outcomes.length - failed, "file")} read${failed ? `, ${failed.toLocaleString("en")} failed` : ""}.`;
  const left = skipped.length ? ` Skipped, as not photos or videos: ${some(skipped.splice(0)).join("")}.` : "";
  page.notice.textContent = `${signal.aborted ? "Cancelled: " : ""}${tally}${left}`;
  noteChange();
  if (waiting.length) take([]); // they came after the others were cancelled
}

async function run(task, settings, signal, onProgress) {
  let [identity, answer] = [task.name, null];
  try {
    identity = await identityOf(task);
    const file = task.file ?? (await zipOf(task.views.map(({ file }) => [file.name, file]), task.name));
    if (file.size > server.max_upload) throw new Error(`it is over this server's limit of ${server.max_upload / 1e6} MB`);
    answer = await read({ ...settings, member: task.member, file }, signal, onProgress);
  } catch (error) {
    if (signal.aborted) return [];
    answer = { rows: [{ source: "", status: "error", message: error.message }], detail: error.message };
  }
  const outcomes = new Map(); // by identity
  const rows = Map.groupBy(answer.rows, (row) => row.source);
  const parts = answer.preview?.parts;
  skipped.push(...(answer.skipped ?? []).map((name) => `${task.name}/${name}`));
  for (const part of parts ?? [answer]) {
    const own = parts ? taskFor(part.member, task, parts.length) : task;
    const place = own === task ? identity : await identityOf(own);
    outcomes.set(place, !part.detail);
    await show(place, own, settings, { ...part, rows: part.rows ?? rows.get(part.source) ?? [], file: parts && !task.views ? null : own.file });
  }
  if (cards.has(identity) && !outcomes.has(identity)) removeCard(identity); // one card has become several
  return outcomes.values();
}

// The task that would read one input of a zip again.
function taskFor(member, task, count) {
  if (task.views) {
    const view = task.views.find(({ file }) => file.name === member);
    return view ? { ...task, views: undefined, ...view } : task;
  }
  return count === 1 && (!task.member || task.member === member) ? task : { ...task, member, zip: task.zip ?? task.name, name: `${task.zip ?? task.name}/${member}` };
}

async function show(identity, task, settings, answer) {
  const old = cards.get(identity);
  if (!answer.preview && old?.width) {
    // A failed try must not cost the rows of a good one.
    old.say("The earlier result stays.", answer.detail);
    old.task = task;
  } else {
    const result = Object.assign(addCard(identity, task.name), { task, settings });
    result.buttons.prepend(button(answer.detail ? "Try again" : "Read again", () => take([again(task)])));
    await fill(result, answer.file, settings, answer, (modality) => take([{ ...task, modality }]));
  }
  noteChange();
}

// A kind that was chosen on its card holds, unless Settings now names one.
function again(task) {
  return settingsFor({}).modality === "auto" ? task : { ...task, modality: undefined };
}

function some(items) {
  const more = items.length - MOST_NAMED;
  return [...items.slice(0, MOST_NAMED).flatMap((item, at) => (at ? [", ", item] : [item])), more > 0 ? ` and ${more.toLocaleString("en")} more` : ""];
}

changes.addEventListener("change", () => {
  const failures = [...cards.values()].filter((result) => result.problem && result.task);
  const links = failures.map(({ name, root }) => element("a", { href: "#", onclick: () => (root.focus(), false) }, name));
  page.failures.hidden = !failures.length;
  page.failures.firstElementChild.replaceChildren(`${counted(failures.length, "file")} failed: `, ...some(links));
  page.retry.onclick = () => reading || take(failures.map((result) => again(result.task)));
});
page.cancel.onclick = () => {
  waiting.length = 0;
  reading.abort();
};
