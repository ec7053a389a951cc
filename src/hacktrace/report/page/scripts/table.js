// Tables that sort, filter and grow on request.

const FIRST_ROWS = 10;
const PRINTED_LEADS = 25;
const MORE_ROWS = 100;
const listings = [];
const NUMERIC = ["number", "share"];

// What a cell of this kind shows. `trail`, if given, shows the place in the graph.
function cellContent(kind, value, trail) {
  if (kind === "number") return grouped(value);
  if (kind === "share") return percent(value);
  if (kind === "text" || kind === "time") return value;
  return copyable(value, kind === "place" && trail && button("path", "trail", trail, `Show the path to ${value}`));
}

// Each stack is a column and those shown below it, in one cell.
function stacked(columns) {
  const stacks = [];
  for (const column of columns.filter((column) => column.kind !== "hidden")) {
    if (column.below != null && stacks.length) stacks.at(-1).push(column);
    else stacks.push([column]);
  }
  return stacks;
}

function tableElement(stacks, rows, { heading = (column) => column.title, trailOf = () => null } = {}) {
  const className = ([top]) => (NUMERIC.includes(top.kind) ? "number" : top.kind);
  const lines = (stack, content) =>
    stack.map((column, line) => {
      const shown = content(column);
      return shown == null ? null : element("div", { class: line ? "below" : null }, shown);
    });
  const head = (stack) => element("th", { scope: "col", class: className(stack) }, lines(stack, heading));
  const cell = (stack, row) => {
    const content = ({ kind, values, below }) =>
      values[row] == null ? null : [below ? `${below} ` : null, cellContent(kind, values[row], trailOf(row))].flat();
    return element("td", { class: className(stack), "data-title": stack[0].title }, lines(stack, content));
  };
  return element("table", { class: "rows" },
    element("thead", {}, element("tr", {}, stacks.map(head))),
    element("tbody", {}, rows.map((row) => element("tr", {}, stacks.map((stack) => cell(stack, row))))));
}

class Listing {
  constructor(sheet, root) {
    const { columns, pathBy } = sheet.tables[root.dataset.table];
    Object.assign(this, { sheet, root, columns, limit: FIRST_ROWS, keep: () => true, sorting: null });
    this.order = [...columns[0].values.keys()];
    this.place = columns.find((column) => (pathBy ? column.title === pathBy : column.kind === "place"));
    this.body = root.appendChild(element("div", { class: "scroller" }));
    this.status = element("span", { role: "status" });
    this.more = button("Show more", "more", () => {
      this.limit += Math.max(MORE_ROWS, this.limit);
      this.draw();
    });
    root.append(element("p", { class: "note" }, this.status, this.more));
    this.filter = root.querySelector("input");
    this.filter.addEventListener("input", () => this.draw());
    listings.push(this);
    this.draw();
  }

  column(title) {
    return this.columns.find((column) => column.title === title);
  }

  sortBy(column) {
    const numeric = NUMERIC.includes(column.kind);
    const descending = this.sorting?.column === column ? !this.sorting.descending : numeric;
    const keys = column.values.map((value) => (value == null ? null : numeric ? Number(value) : value.toLowerCase()));
    const sign = descending ? -1 : 1;
    const blank = (row) => keys[row] === null;
    this.order.sort((a, b) => blank(a) - blank(b) || sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
    this.sorting = { column, descending };
    this.draw();
    this.body.querySelector("[data-order]").focus();
  }

  matching() {
    const wanted = this.filter.value.trim().toLowerCase();
    const searched = this.columns.filter((column) => column.texts);
    const holds = (row) => searched.some(({ values }) => values[row]?.toLowerCase().includes(wanted));
    return this.order.filter((row) => this.keep(row) && (!wanted || holds(row)));
  }

  heading(column) {
    const sort = button(column.title, "sort", () => this.sortBy(column));
    if (this.sorting?.column === column) sort.dataset.order = this.sorting.descending ? "descending" : "ascending";
    return sort;
  }

  trailOf(row) {
    const stop = this.place && this.sheet.graph?.stopNamed(this.place.values[row]);
    return stop && (() => this.sheet.graph.reveal(stop));
  }

  draw() {
    const rows = this.matching();
    const least = printing && this.root.closest(".action, .leads") ? PRINTED_LEADS : 0;
    const shown = rows.slice(0, Math.max(this.limit, least));
    const options = { heading: (column) => this.heading(column), trailOf: (row) => this.trailOf(row) };
    this.body.replaceChildren(tableElement(stacked(this.columns), shown, options));
    const sorted = this.body.querySelector("[data-order]");
    sorted?.closest("th").setAttribute("aria-sort", sorted.dataset.order);
    const hidden = this.order.length - rows.length;
    this.status.textContent = shown.length === this.order.length ? "" :
      `Showing ${grouped(shown.length)} of ${grouped(rows.length)}.` +
      (hidden ? ` ${grouped(hidden)} more are filtered out.` : "");
    this.more.hidden = shown.length === rows.length;
  }
}
