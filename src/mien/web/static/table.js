// Rows as a CSV file, as `mien predict` writes it.

export function csvOf(rows) {
  // The widest row gives the order, as a thermal file's rows lack the actions.
  const widest = rows.reduce((most, row) => (Object.keys(row).length > most.length ? Object.keys(row) : most), []);
  const columns = new Set(widest);
  for (const row of rows) for (const column in row) columns.add(column);
  columns.delete("drawing");
  const names = [...columns].sort((a, b) => lateness(a) - lateness(b));
  const lines = [names, ...rows.map((row) => names.map((column) => cell(column, row[column])))];
  return new Blob(lines.map((line) => `${line.map(quoted).join(",")}\r\n`), { type: "text/csv" });
}

function lateness(column) {
  return ["model", "message"].indexOf(column);
}

// A spreadsheet would run text that starts like a formula.
function cell(column, value) {
  if (typeof value === "string" && /^ *[=+\-@\t\r\n]/.test(value)) return (column === "source" ? "./" : "'") + value;
  return String(value ?? "");
}

function quoted(text) {
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
