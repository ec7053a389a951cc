// Zooming and moving the graph, by button, key, wheel and drag.

const MOST_ZOOM = 400;
const ZOOM_STEP = 1.6;

class Zoom {
  constructor(plot, toolbar) {
    this.plot = plot;
    const actions = { in: () => this.by(ZOOM_STEP), out: () => this.by(1 / ZOOM_STEP), reset: () => this.reset() };
    for (const control of toolbar.querySelectorAll("[data-zoom]")) {
      control.addEventListener("click", actions[control.dataset.zoom]);
    }
    const keys = {
      "+": actions.in, "=": actions.in, "-": actions.out, 0: actions.reset,
      ArrowLeft: () => this.move(-0.15, 0), ArrowRight: () => this.move(0.15, 0),
      ArrowUp: () => this.move(0, -0.15), ArrowDown: () => this.move(0, 0.15),
    };
    plot.holder.addEventListener("keydown", (event) => {
      const scrolls = event.key.startsWith("Arrow") && this.size === 1;
      if (!keys[event.key] || scrolls || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      keys[event.key]();
    });
    plot.holder.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    plot.holder.addEventListener("pointerdown", () => (this.dragged = 0));
    plot.holder.addEventListener("pointermove", (event) => this.drag(event));
    this.reset();
  }

  // The window is a square of side `size` at (`left`, `top`) in the unit square of the whole graph.
  show(left, top, size) {
    const within = (start) => Math.min(Math.max(start, 0), 1 - size);
    Object.assign(this, { left: within(left), top: within(top), size });
    const part = ([from, to], start) => [start, start + size].map((along) => from + along * (to - from));
    this.plot.holder.classList.toggle("zoomed", size < 1);
    this.plot.set({
      xDomain: part(this.plot.parameter("xDomain"), this.left),
      yDomain: part(this.plot.parameter("yDomain"), 1 - size - this.top),
    });
  }

  reset() {
    this.show(0, 0, 1);
  }

  by(factor, x = 0.5, y = 0.5) {
    const size = Math.min(1, Math.max(1 / MOST_ZOOM, this.size / factor));
    this.show(this.left + x * (this.size - size), this.top + y * (this.size - size), size);
  }

  move(x, y) {
    this.show(this.left + x * this.size, this.top + y * this.size, this.size);
  }

  centreOn(x, y) {
    const along = ([from, to], value) => (value - from) / (to - from);
    const [across, up] = [along(this.plot.parameter("xDomain"), x), along(this.plot.parameter("yDomain"), y)];
    this.show(across - this.size / 2, 1 - up - this.size / 2, this.size);
  }

  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
    event.preventDefault();
    const box = this.plot.holder.getBoundingClientRect();
    const factor = Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 100);
    this.by(factor, (event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
  }

  drag(event) {
    if (event.buttons !== 1 || this.size === 1) return;
    this.dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    const [left, right] = this.plot.view.scale("x").range();
    this.move(-event.movementX / (right - left), -event.movementY / this.plot.view.height());
  }
}
