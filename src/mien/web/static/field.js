// Refocusing a light field.

import { element } from "./view.js";

export function addFocus(result, { picture, planes, sharp_in: sharpIn }) {
  const slider = element("input", { type: "range", max: planes.length - 1, value: planes.length >> 1, ariaLabel: "Focus, from far to near" });
  const state = element("output");

  function focus(plane) {
    if (plane != null) slider.value = plane;
    state.value = slider.ariaValueText = plane == null ? "all in focus" : `disparity ${planes[plane].disparity.toFixed(2)}`;
    result.showPicture(plane == null ? picture : planes[plane].picture);
  }

  slider.oninput = () => focus(Number(slider.value));
  result.stage.classList.add("focusable");
  result.stage.onclick = (event) => {
    const { left, top, width, height } = result.stage.getBoundingClientRect();
    const pick = (cells, share) => cells[Math.max(0, Math.min(cells.length - 1, Math.floor(share * cells.length)))];
    focus(pick(pick(sharpIn, (event.clientY - top) / height), (event.clientX - left) / width));
  };
  result.controls.append(
    element("div", { className: "row" }, element("button", { onclick: () => focus(null) }, "All in focus"), element("span", { className: "range" }, "Far", slider, "Near"), state),
    element("p", { className: "row soft" }, "Click the picture to focus there."),
  );
  focus(null);
}
