// What is measured on a face, in the groups in which the page shows it as bars and as curves.

export const colours = new Map();
const [GREY, BLUE, WARM] = ["#a9b2c0", "#6aaeff", "#ffa654"];
const ACTIONS = {
  au01: "inner brow raised", au02: "outer brow raised", au04: "brow lowered", au05: "upper lid raised",
  au07: "lids tightened", au10: "upper lip raised", au12: "lip corners pulled", au16: "lower lip lowered",
  au18: "lips puckered", au26: "jaw dropped", au43: "eyes closed",
};
const HEAD = { yaw: 60, pitch: 60, roll: 60, gaze_x: 1, gaze_y: 1 }; // how far each scale reaches
const INTENSITY_REACH = 15;

export function colourOf(name) {
  return name === "neutral" ? GREY : (colours.get(name) ?? GREY); // mien's own would vanish on white
}

export function colourOfFace(row) {
  return row.usable === false ? GREY : colourOf(row.expression);
}

export function answer(row) {
  return row.usable === false ? "not usable" : `${row.expression}${row.uncertain ? "?" : ""}`;
}

export function percent(share) {
  return `${Math.round(100 * Math.min(share, 0.99))}%`;
}

// A measure has a `name`, a `colour`, the `span` of its scale, a function `of` a row, and `text` for a value.
export function groupsOf(row) {
  const columns = Object.keys(row);
  const classes = columns.filter((column) => column.startsWith("p_")).map((column) => column.slice(2));
  const plain = (column, name, colour, span, text) => ({ name, colour, span, text, of: (row) => row[column] });
  const fixed = (digits, unit = "") => (value) => `${value.toFixed(digits).replace(/^-(?=[0.]+$)/, "")}${unit}`;
  const log = (share) => Math.log(Math.max(share, Number.MIN_VALUE));
  return {
    Probabilities: classes.map((name) => plain(`p_${name}`, name, colourOf(name), [0, 1], percent)),
    Temperatures: columns.filter((column) => column.endsWith("_celsius"))
      .map((column) => ({ ...plain(column, column.split("_")[0].replace(/mean|max/, "face, $&"), WARM, [25, 40], fixed(1, " °C")), fitsData: true })),
    "Intensities against neutral": classes.filter((name) => name !== "neutral" && classes.includes("neutral")).map((name) => ({
      name, colour: colourOf(name), span: [-INTENSITY_REACH, INTENSITY_REACH], text: fixed(1),
      of: (row) => log(row[`p_${name}`]) - log(row.p_neutral),
    })),
    "Facial actions": columns.filter((column) => /^au\d+$/.test(column))
      .map((column) => plain(column, `${column} ${ACTIONS[column] ?? ""}`, BLUE, [0, 1], fixed(2))),
    "Head and gaze": Object.entries(HEAD)
      .map(([column, reach]) => plain(column, column, GREY, [-reach, reach], reach > 1 ? fixed(0, "°") : fixed(2))),
  };
}

// From 0 to 1 along a scale.
export function shareOf(value, [low, high]) {
  return Math.max(0, Math.min(1, (value - low) / (high - low)));
}
