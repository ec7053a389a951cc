// The ρ slider, which moves the figures, the counts and the wallets to watch together.

function startRho(sheet) {
  const root = sheet.root.querySelector(".rho");
  const slider = root.querySelector("input");
  const show = (name, text) => (root.querySelector(`[data-rho=${name}]`).textContent = text);
  slider.addEventListener("input", () => {
    const step = Math.round(slider.value / slider.step) - 1;
    show("threshold", Number(slider.value).toFixed(2));
    show("terminal", grouped(sheet.terminalNodes[step]));
    show("play", percent(sheet.inPlay[step]));
    for (const plot of plots) {
      if (plot.sheet === sheet && plot.parameter("step") !== undefined) plot.set({ step });
    }
    const wallets = sheet.listings.wallets;
    if (!wallets) return;
    const terminalFrom = wallets.column("step").values;
    wallets.keep = (row) => terminalFrom[row] <= step;
    wallets.draw();
  });
}
