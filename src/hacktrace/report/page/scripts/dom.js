// Building elements. Text only ever becomes a text node, so no label can be read as HTML.

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

function button(label, className, click, description) {
  return element("button", { type: "button", class: className, click, "aria-label": description }, label);
}

// The whole text, with a button that copies it and perhaps another.
function copyable(text, further) {
  const code = element("code", {}, text);
  const copy = button("copy", "copy", async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      return announce("Selected. Press Ctrl+C to copy."); // the browser withholds the clipboard
    }
    copy.textContent = "copied";
    announce("Copied");
    setTimeout(() => (copy.textContent = "copy"), 1500);
  }, `Copy ${text}`);
  return [code, element("span", { class: "actions" }, copy, further)];
}

function announce(text) {
  document.getElementById("announcer").textContent = text;
}

// Works on the digits, so that an amount of any size stays exact.
function grouped(number) {
  return String(number).replace(/^-?\d+/, (whole) => BigInt(whole).toLocaleString("en-US"));
}

// As report/wording.py writes it.
function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return share > 0.999 && share < 1 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}
