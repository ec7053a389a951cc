// The money-flow graph: which layout is shown, what is selected, and the path to it.

class Graph {
  constructor(sheet) {
    this.sheet = sheet;
    this.root = sheet.root.querySelector(".graph");
    this.panel = sheet.root.querySelector(".details");
    this.level = 0;
    this.names = new Map();
    for (const stop of sheet.stops) {
      for (const name of [stop.name, stop.reference, this.nodeOf(stop)?.name]) {
        if (!this.names.has(name)) this.names.set(name, stop);
      }
    }
    const listen = (view) => view.addEventListener("click", (_, item) => this.clicked(item?.datum));
    this.plot = new Plot(sheet, this.root.querySelector(".plot"), "subnetwork", listen);
    this.zoom = new Zoom(this.plot, this.root);
    startSearch(this, this.root.querySelector(".search"));
    for (const choice of this.root.querySelectorAll("label input")) {
      choice.addEventListener("change", () => this.switchLayout());
    }
  }

  nodeOf(stop) {
    return this.sheet.nodes[stop.node];
  }

  markOf(stop) {
    return this.plot.rows("marks")[this.nodeOf(stop)?.[`mark${this.level}`]];
  }

  // The largest stop with this address, outpoint or node name.
  stopNamed(name) {
    return this.names.get(name);
  }

  pathTo(stop) {
    const path = [];
    for (let step = stop; step; step = this.sheet.stops[step.parent]) path.push(step);
    return path.reverse();
  }

  switchLayout() {
    const axis = this.root.querySelector("[type=radio]:checked").value;
    this.level = this.root.querySelector(".unfold")?.checked ? 1 : 0;
    this.plot.name = `subnetwork${axis}${this.level ? "_unfolded" : ""}`;
    this.root.querySelector(".folded").textContent = this.sheet.folded[this.level];
    this.zoom.reset();
    if (this.selected) this.select(this.selected);
    refreshPlots();
  }

  clicked(datum) {
    if (datum?.mark === undefined || this.zoom.dragged > 4) return;
    const mark = this.plot.rows("marks")[datum.mark];
    const stops = this.sheet.stops.filter((stop) => this.markOf(stop) === mark);
    if (stops.length) this.highlight(stops[0]);
    const single = mark.members === 1 && stops.length;
    this.panel.replaceChildren(...(single ? stopDetails(this, stops[0], mark) : foldDetails(this, mark, stops)));
  }

  // One step of a path takes two links if it passes a node that has no output, as into a CoinJoin.
  linksBetween(from, to) {
    const links = this.plot.rows("links");
    const into = links.filter((link) => link.receiver === to);
    const direct = into.find((link) => link.sender === from);
    if (direct) return [direct];
    const before = (last) => links.find((link) => link.sender === from && link.receiver === last.sender);
    const last = into.find(before);
    return last ? [before(last), last] : [];
  }

  highlight(stop) {
    this.selected = stop;
    const marks = this.pathTo(stop).map((step) => this.markOf(step)?.mark);
    const route = marks.slice(1).flatMap((mark, at) => (mark === marks[at] ? [] : this.linksBetween(marks[at], mark)));
    this.plot.set({ selected: marks.at(-1) ?? -1, route: route.map((link) => link.link) });
  }

  select(stop) {
    const mark = this.markOf(stop);
    this.highlight(stop);
    if (mark) this.zoom.centreOn(this.plot.name.includes("by_time") ? mark.time : mark.hop, mark.row);
    this.panel.replaceChildren(...stopDetails(this, stop, mark));
  }

  // Selects a stop from elsewhere on the page, and takes the reader there.
  reveal(stop) {
    this.select(stop);
    this.root.scrollIntoView();
    this.panel.focus({ preventScroll: true });
  }
}
