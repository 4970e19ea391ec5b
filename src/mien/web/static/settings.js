// The settings form, and settings in words.

import { counted, page } from "./dom.js";

const KINDS = { visible: "visible light", thermal: "thermal", lightfield: "a light field" };
const form = page.settings.elements;

// A study needs every frame for its onsets and blinks, and one person in each video.
export function settingsFor({ isStudy, modality }) {
  const settings = Object.fromEntries(new FormData(page.settings));
  if (settings.fps === "usual") settings.fps = isStudy ? "" : "10";
  if (settings.main_face === "usual") settings.main_face = isStudy ? "true" : "";
  settings.modality = modality ?? settings.modality;
  if (settings.modality !== "thermal") delete settings.units;
  if (settings.modality === "thermal" || settings.modality === "visible") delete settings.grid;
  return settings;
}

export function describe(settings, { model, stills, grid }) {
  const pace = settings.fps ? `up to ${counted(Number(settings.fps), "frame")} a second` : "every frame";
  const said = [
    `Read as ${KINDS[model.modality] ?? model.modality}${grid ? ` of ${grid} views` : ""} by the model ${model.label}`,
    stills && pace,
    stills && settings.rate && `filmed at ${counted(Number(settings.rate), "frame")} a second unless the file has times`,
    settings.units && `values in ${settings.units}`,
    settings.min_face && `faces from ${counted(Number(settings.min_face), "pixel")}`,
    settings.main_face && "only the main face",
    settings.crops && !stills && "the whole picture as one face",
  ];
  return `${said.filter(Boolean).join("; ")}.`;
}

// The server's messages name the options of the command.
export function withSettingNames(text) {
  return text.replace(/(--\w+) (thermal|lightfield|m?s|\d+fps)\b/g, "“$2” as $1").replace(/--([a-z-]+)/g, (option, name) => {
    const label = document.querySelector(`[name="${CSS.escape(name.replaceAll("-", "_"))}"]`)?.labels[0];
    return label ? `“${label.firstChild.textContent.trim()}”${page.settings.contains(label) ? " under Settings" : ""}` : option;
  });
}

page.settings.onsubmit = (event) => event.preventDefault();
form.units.onchange = () => form.units.value && (form.modality.value = "thermal");
form.modality.onchange = () => form.modality.value !== "thermal" && (form.units.value = "");
