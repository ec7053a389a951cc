// The panel under the graph: one place and its path from the theft, or what a fold holds.

const PATH_ENDS = 4;
const FOLD_MEMBERS = 8;

function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value != null);
  return element("dl", { class: "facts" },
    given.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))));
}

function stopsTable(graph, stops, trailOf) {
  const column = (title, kind, read, below) => ({ title, kind, below, values: stops.map(read) });
  const unit = graph.sheet.unit && `, ${graph.sheet.unit}`;
  const columns = [
    column("Hop", "number", (stop) => stop.hops),
    column("Address", "place", (stop) => stop.name),
    column("Paid in", "code", (stop) => stop.reference, ""),
    column("Label", "text", (stop) => graph.nodeOf(stop)?.label),
    column("Time, UTC", "time", (stop) => stop.time),
    column(`Stolen${unit}`, "number", (stop) => stop.amount),
  ].filter(({ values }) => values.some((value) => value != null));
  return element("div", { class: "scroller" }, tableElement(stacked(columns), [...stops.keys()], { trailOf }));
}

function pathView(graph, path, whole = false) {
  const folded = !whole && path.length > 3 * PATH_ENDS;
  const shown = folded ? [...path.slice(0, PATH_ENDS), ...path.slice(-PATH_ENDS)] : path;
  const view = element("div", { class: "path" }, stopsTable(graph, shown));
  if (folded) {
    const unfold = button("Show them", "on-screen", () => view.replaceWith(pathView(graph, path, true)));
    view.append(element("p", { class: "note" }, `${grouped(path.length - shown.length)} hops in the middle are hidden. `, unfold));
  }
  const note = (text) => view.append(element("p", { class: "note" }, text));
  if (path.at(-1).hops >= path.length) note("Some hops of this path are not listed in this file.");
  else if (graph.nodeOf(path[0])?.kind === "Wallet") note("This path begins with outside funds, not at a source.");
  return view;
}

function stopDetails(graph, stop, mark) {
  const node = graph.nodeOf(stop) ?? { kind: "Output" };
  const amount = (value) => value && `${grouped(value)} ${graph.sheet.unit}`.trim();
  const isPart = node.name && node.name !== stop.name;
  const transfers = graph.sheet.listings.transfers;
  const list = () => {
    transfers.filter.value = node.name;
    transfers.draw();
    transfers.root.scrollIntoView();
    transfers.filter.focus({ preventScroll: true });
  };
  return [
    element("h3", {}, node.label ? `${node.kind}: ${node.label}` : node.kind),
    element("div", {}, copyable(stop.name, transfers && node.name && button("transfers", "trail", list, "List its transfers"))),
    element("p", { class: "note" }, stop.detail ?? node.reason),
    facts({
      "Part of the node": isPart ? element("code", {}, node.name) : null,
      [isPart ? "That node received" : "Stolen money received"]: node.kind === "Source" ? null : amount(node.received),
      "Sent on": Number(node.sent) ? amount(node.sent) : null,
      "Still there": node.kind === "Wallet" ? amount(node.balance) : null,
      ρ: node.kind === "Wallet" ? node.rho : null,
      "Folded into": mark?.members > 1 ? mark.name : null,
    }),
    ...(stop.hops ? [
      element("h4", {}, `How ${amount(stop.amount)} came here from the theft `, element("small", {}, graph.panel.dataset.rule)),
      pathView(graph, graph.pathTo(stop)),
    ] : []),
  ];
}

function foldDetails(graph, mark, stops) {
  const shown = stops.filter((stop) => graph.stopNamed(stop.name) === stop).slice(0, FOLD_MEMBERS);
  return [
    element("h3", {}, mark.node || `Folded: ${mark.name}`),
    facts({ Nodes: grouped(mark.members), "Stolen money through them": mark.passed, "Still there": mark.end ? null : mark.holds }),
    element("h4", {}, "The largest payments to them"),
    stopsTable(graph, shown, (row) => () => graph.reveal(shown[row])),
  ];
}
