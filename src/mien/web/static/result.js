// One card: a picture and its faces, one of which is current, with what there is to say about them.

import { idOf, showBoxes } from "./boxes.js";
import { element, fromTemplate } from "./dom.js";
import { showPanels } from "./panels.js";
import { describe, withSettingNames } from "./settings.js";

const MOST_ZOOM = 8;
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export class Result {
  rows = [];
  notices = []; // the server's
  problem = null;
  picked = null; // the face or track that the user chose
  onFace = () => {}; // is given the current face's row, if there is one, whenever faces are shown
  onZoom = () => {};
  onRemove = () => {};
  #faces = [];
  #zoom = 1;

  constructor(name) {
    this.name = name;
    this.root = fromTemplate("result");
    this.root.querySelector("h2").textContent = name;
    for (const part of ["buttons", "notes", "about", "view", "stage", "boxes", "tags", "tools", "controls", "list", "measures"]) {
      this[part] = this.root.querySelector(`.${part}`);
    }
    this.media = this.stage.firstElementChild;
    this.media.alt = name;
    this.boxes.onclick = this.list.onclick = ({ target }) => target.closest("button") && this.pick(Number(target.closest("button").value));
    this.boxes.onkeydown = this.list.onkeydown = (event) => this.#step(event);
    const [lines, smaller, larger] = this.tools.querySelectorAll("input, button");
    lines.onchange = () => this.stage.classList.toggle("bare", !lines.checked);
    [smaller.onclick, larger.onclick] = [() => this.#zoomBy(1 / 2), () => this.#zoomBy(2)];
    new ResizeObserver(() => this.stage.clientWidth && this.showFaces(this.#faces)).observe(this.stage);
  }

  // Two results never share a source, or their people would be merged.
  add(rows) {
    for (const row of rows) this.rows.push(Object.assign(row, { source: this.name }));
  }

  say(text, problem = null) {
    const [line, bad] = this.root.querySelectorAll(".title p");
    [line.textContent, bad.textContent, this.problem] = [text, problem && withSettingNames(problem), problem];
  }

  note(text, ...more) {
    return this.notes.appendChild(element("p", {}, element("span", {}, text), ...more));
  }

  explain(settings, preview) {
    const { trust, warning } = preview.model;
    this.about.textContent = `${describe(settings, preview)} ${trust === warning ? "" : trust}`;
    if (warning) this.note(`Take this model's expressions with care. ${warning}`).className = "warning";
  }

  // The size that the boxes refer to.
  resize(width, height) {
    Object.assign(this, { width, height });
    this.root.style.setProperty("--shape", width / height);
    this.root.classList.add("pictured");
  }

  useMedia(media) {
    this.media.replaceWith(media);
    this.media = media;
  }

  async showPicture(address) {
    this.media.src = address;
    await this.media.decode().catch(() => {}); // a later picture may have taken its place
  }

  showFaces(rows, { withPanels = true } = {}) {
    this.#faces = rows.filter((row) => row.status === "ok");
    if (this.#faces.some((row) => row.drawing?.points || row.drawing?.regions)) this.tools.querySelector("label").hidden = false;
    showBoxes(this, this.#faces, this.#current);
    if (!withPanels) return;
    showPanels(this, this.#faces, this.#current);
    this.onFace(this.#current);
  }

  pick(id) {
    this.picked = id;
    this.showFaces(this.#faces);
    const { list } = this;
    const panel = list.children[this.#faces.indexOf(this.#current)];
    if (panel) list.scrollTop = Math.min(panel.offsetTop, Math.max(list.scrollTop, panel.offsetTop + panel.offsetHeight - list.clientHeight));
    this.#centre();
  }

  get #current() {
    return this.#faces.find((row) => idOf(row) === this.picked) ?? this.#faces[0];
  }

  #step(event) {
    if (!(event.key in STEPS) || !event.target.matches("button")) return;
    event.preventDefault();
    const at = this.#faces.findIndex((row) => idOf(row) === Number(event.target.value));
    this.pick(idOf(this.#faces.at((at + STEPS[event.key]) % this.#faces.length)));
    event.currentTarget.querySelector("[aria-pressed=true]").focus({ preventScroll: true });
  }

  #zoomBy(factor) {
    this.#zoom = Math.max(1, Math.min(MOST_ZOOM, this.#zoom * factor));
    this.root.style.setProperty("--zoom", this.#zoom);
    this.root.classList.toggle("enlarged", this.#zoom > 1);
    this.#centre();
    if (this.#zoom === 1) this.tools.lastElementChild.focus(); // the button that had it is gone
    this.onZoom();
  }

  #centre() {
    const { view, stage } = this;
    const box = this.boxes.querySelector("[aria-pressed=true]");
    const [x, y] = box ? [box.offsetLeft + box.offsetWidth / 2, box.offsetTop + box.offsetHeight / 2] : [stage.clientWidth / 2, stage.clientHeight / 2];
    view.scrollTo(x - view.clientWidth / 2, y - view.clientHeight / 2);
  }
}
