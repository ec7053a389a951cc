// One sheet is shown at a time, and is brought to life when it is first needed.

const sheetRoots = [...document.querySelectorAll(".sheet")];
const started = new Set();

function start(root) {
  if (started.has(root)) return;
  started.add(root);
  const sheet = Object.assign(readSheet(root), { listings: {} });
  if (sheet.stops) sheet.graph = new Graph(sheet);
  for (const holder of root.querySelectorAll("[data-figure]")) new Plot(sheet, holder, holder.dataset.figure);
  for (const holder of root.querySelectorAll("[data-table]")) {
    sheet.listings[holder.dataset.table] = new Listing(sheet, holder);
  }
  if (!sheet.graph) return;
  startRho(sheet);
  const { deposits, services, unspent, wallets, other } = sheet.listings;
  const first = deposits ?? services ?? unspent ?? wallets ?? other;
  const largestLead = first && sheet.graph.stopNamed(first.place.values[0]);
  if (largestLead) sheet.graph.select(largestLead);
}

function openSheet() {
  const target = document.getElementById(location.hash.slice(1));
  const open = target?.closest(".sheet") ?? sheetRoots[0];
  for (const root of sheetRoots) root.classList.toggle("closed", root !== open);
  for (const link of document.querySelectorAll(".masthead a")) {
    link.ariaCurrent = link.hash === `#${open.id}` ? "page" : null;
  }
  start(open);
  target?.scrollIntoView();
  refreshPlots();
}

// The browser lays out the pages once this has run, promises included, but waits for no timer.
addEventListener("beforeprint", () => {
  printing = true;
  sheetRoots.forEach(start);
  for (const listing of listings) listing.draw();
  for (const plot of plots) plot.refresh();
});
addEventListener("afterprint", () => {
  printing = false;
  for (const listing of listings) listing.draw();
  refreshPlots();
});
addEventListener("resize", refreshPlots);
addEventListener("hashchange", openSheet);
document.getElementById("print").addEventListener("click", () => print());
openSheet();
