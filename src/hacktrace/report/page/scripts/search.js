// Finding an address, a transaction or a label in the graph.

const MOST_MATCHES = 8;

function findStops(graph, text) {
  const wanted = text.trim().toLowerCase();
  const holds = (value) => value?.toLowerCase().includes(wanted);
  const found = graph.sheet.stops.filter((stop) => {
    const node = graph.nodeOf(stop);
    return holds(stop.name) || holds(stop.reference) || holds(node?.name) || holds(node?.label);
  });
  // A look-alike must never come before the address that was asked for.
  const largest = new Map();
  for (const stop of [graph.stopNamed(text.trim()), ...found]) {
    if (stop && !largest.has(stop.name)) largest.set(stop.name, stop);
  }
  return [...largest.values()];
}

function startSearch(graph, root) {
  const input = root.querySelector("input");
  const list = root.querySelector(".matches");
  const choose = (stop) => {
    input.focus();
    list.hidden = true;
    graph.select(stop);
  };
  const match = (stop) => {
    const node = graph.nodeOf(stop);
    const about = [node?.label ?? node?.kind, `${grouped(stop.amount)} ${graph.sheet.unit}`, stop.time];
    const content = [element("code", {}, stop.name), element("div", { class: "below" }, about.filter(Boolean).join(" · "))];
    return element("li", {}, button(content, "", () => choose(stop)));
  };
  input.addEventListener("input", () => {
    list.hidden = !input.value.trim();
    if (list.hidden) return;
    const found = findStops(graph, input.value);
    const count = found.length ? `${grouped(found.length)} found` : "Nothing in this theft matches.";
    list.replaceChildren(...found.slice(0, MOST_MATCHES).map(match), element("li", { class: "note" }, count));
    announce(count);
  });
  root.addEventListener("keydown", (event) => {
    const choices = list.hidden ? [] : [...list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) (choices[choices.indexOf(event.target) + step] ?? input).focus();
    else if (event.key === "Enter" && event.target === input) choices[0]?.click();
    else if (event.key === "Escape") (input.focus(), (list.hidden = true));
    else return;
    event.preventDefault();
  });
  document.addEventListener("click", (event) => (list.hidden ||= !root.contains(event.target)));
}
