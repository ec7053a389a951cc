// Drawing figures with Vega, each at the width that it has on the screen or on paper.

const DRAWINGS = embedded("drawings");
// On paper and on a narrow screen, a figure is drawn at this width and then scaled down.
const LEAST_WIDTH = { wide: 860, half: 430 };
const AXES_HEIGHT = 60;
const plots = [];
let printing = false;

class Plot {
  // `onView` is called with each new Vega view.
  constructor(sheet, holder, name, onView = () => {}) {
    Object.assign(this, { sheet, holder, name, onView, signals: {}, view: null, drawn: null });
    this.wide = Boolean(holder.closest(".wide"));
    holder.style.minHeight = `${this.figure.settings.height ?? 0}px`; // so that less jumps when it is drawn
    plots.push(this);
  }

  get figure() {
    return this.sheet.figures[this.name];
  }

  rows(dataset) {
    return this.sheet.data[this.figure.datasets[dataset]];
  }

  parameter(name) {
    return this.figure.settings.params.find((parameter) => parameter.name === name)?.value;
  }

  get width() {
    const least = LEAST_WIDTH[this.wide ? "wide" : "half"];
    if (printing) return least;
    return this.holder.clientWidth && Math.max(least, this.holder.clientWidth);
  }

  // Draws the figure if it is new or its width has changed.
  async refresh() {
    const { name, width } = this;
    if (!width || (this.drawn?.name === name && this.drawn.width === width)) return;
    const drawn = (this.drawn = { name, width });
    const stage = element("div");
    const options = { renderer: "svg", actions: false };
    const { view } = await vegaEmbed(stage, this.specification(width), options);
    if (this.drawn !== drawn) return view.finalize();
    this.view?.finalize();
    this.view = view;
    this.holder.replaceChildren(stage);
    this.holder.style.minHeight = "";
    this.onView(view);
    await this.set({});
  }

  specification(width) {
    const { drawing, settings, datasets } = this.figure;
    const height = this.wide ? settings.height : settings.height + AXES_HEIGHT;
    const autosize = { type: this.wide ? "fit-x" : "fit", contains: "padding" };
    const fitted = settings.width && { width, height, autosize };
    const rows = Object.keys(datasets).map((name) => [name, this.rows(name).map((row) => ({ ...row }))]);
    return { ...DRAWINGS[drawing], ...settings, ...fitted, datasets: Object.fromEntries(rows) };
  }

  // Changes those of the parameters that this figure has, now and whenever it is drawn again.
  async set(signals) {
    Object.assign(this.signals, signals);
    if (!this.view) return;
    for (const [name, value] of Object.entries(this.signals)) {
      if (this.parameter(name) !== undefined) this.view.signal(name, value);
    }
    await this.view.runAsync();
  }
}

// One at a time, so that the page answers meanwhile. `data-ready` tells a script when it is done.
let refreshes = 0;
async function refreshPlots() {
  const turn = ++refreshes;
  delete document.body.dataset.ready;
  for (const plot of plots.filter((plot) => plot.width)) {
    await plot.refresh();
    await new Promise((resolve) => setTimeout(resolve));
    if (turn !== refreshes) return;
  }
  document.body.dataset.ready = "";
}
