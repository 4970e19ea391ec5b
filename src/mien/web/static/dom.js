// Small helpers that every part of the page uses.

export const page = new Proxy({}, { get: (_, id) => document.getElementById(id) });

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function button(text, onclick) {
  return element("button", { type: "button", onclick }, text);
}

export function fromTemplate(id) {
  return page[id].content.firstElementChild.cloneNode(true);
}

// Children are kept from frame to frame, so that a video does not take the keyboard's focus or a list's scroll.
export function refill(parent, items, make, fill) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  items.forEach((item, at) => fill(parent.children[at] ?? parent.appendChild(make()), item));
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export function save(name, blob) {
  element("a", { href: URL.createObjectURL(blob), download: name }).click();
}
