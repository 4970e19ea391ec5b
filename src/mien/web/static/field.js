// Refocusing a light field, and its depth map.

import { button, element } from "./dom.js";

export function addFocus(result, { picture, planes, sharp_in: sharpIn, depth, depth_key: depthKey }) {
  const slider = element("input", { type: "range", max: planes.length - 1, value: planes.length >> 1, ariaLabel: "Focus, from far to near" });
  const state = element("output");
  const [far, near] = [planes[0], planes.at(-1)].map((plane) => plane.disparity.toFixed(2));
  const key = element("p", { className: "row depth-key" },
    element("span", { className: "range" }, `Far ${far}`, element("img", { src: depthKey, alt: "from dark purple to yellow" }), `${near} near`),
    element("span", { className: "soft" }, "Disparity, in pixels from view to view"));

  function show(address, text) {
    state.value = slider.ariaValueText = text;
    key.hidden = address !== depth;
    result.showPicture(address);
  }

  function focus(plane) {
    slider.value = plane;
    show(planes[plane].picture, `disparity ${planes[plane].disparity.toFixed(2)}`);
  }

  slider.oninput = () => focus(slider.valueAsNumber);
  result.stage.classList.add("focusable");
  result.stage.onclick = ({ detail: clicks, clientX, clientY }) => {
    const { left, top, width, height } = result.stage.getBoundingClientRect();
    const pick = (cells, share) => cells[Math.max(0, Math.min(cells.length - 1, Math.floor(share * cells.length)))];
    if (clicks) focus(pick(pick(sharpIn, (clientY - top) / height), (clientX - left) / width));
  };
  const sharp = button("All in focus", () => show(picture, "all in focus"));
  result.controls.append(
    key,
    element("div", { className: "row" }, sharp, button("Depth map", () => show(depth, "depth map")), element("span", { className: "range" }, "Far", slider, "Near"), state),
    element("p", { className: "row soft" }, "Click the picture to focus there."),
  );
  sharp.click();
}
