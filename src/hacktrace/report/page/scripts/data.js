// Reading what payload.py wrote.

function embedded(name) {
  return JSON.parse(document.getElementById(`data-${name}`).textContent);
}

// A sheet's data, with each column as `values` and each frame as a list of records.
function readSheet(root) {
  const sheet = embedded(root.id);
  const valuesOf = (cells) => cells.numbers ?? cells.texts.map((at) => sheet.texts[at]);
  for (const table of Object.values(sheet.tables)) {
    for (const column of table.columns) column.values = valuesOf(column);
  }
  for (const [name, frame] of Object.entries(sheet.frames)) {
    const records = (sheet[name] = []);
    for (const [field, cells] of Object.entries(frame)) {
      valuesOf(cells).forEach((value, row) => ((records[row] ??= {})[field] = value));
    }
  }
  return Object.assign(sheet, { root });
}
