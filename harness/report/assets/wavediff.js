// Sorts and filters the table of findings, and adds copy buttons. The state of the table is in the
// address after '#', so that a view can be passed on and Back returns to it.
"use strict";

// The style sheet then hides the rows until they are filtered, so 10,000 are never laid out.
document.documentElement.classList.add("js");

const PAGE = 100;

function setUpTable(section) {
  const form = section.querySelector("form");
  const body = section.querySelector("tbody");
  const more = section.querySelector("#more");
  const headings = [...section.querySelectorAll("th[data-key]")];
  const keys = headings.map((heading) => heading.dataset.key);
  const controls = [...form.elements];
  const rows = [...body.rows];
  let [sort, matching] = ["", []];

  const cached = (compute) => {
    const known = new Map();
    return (row) => known.get(row) ?? known.set(row, compute(row)).get(row);
  };
  const columns = new Map(keys.map((key, i) => [key, cached((row) => row.cells[i].textContent)]));
  const value = (row, key) => columns.get(key)?.(row) ?? row.getAttribute(`data-${key}`) ?? "";
  const searchText = cached((row) => keys.map((key) => value(row, key)).join(" ").toLowerCase());

  function testOf({ name, value: wanted }) {
    if (name === "q") {
      const words = wanted.toLowerCase().split(/\s+/).filter(Boolean);
      return (row) => words.every((word) => searchText(row).includes(word));
    }
    if (name === "state" && wanted === "") return (row) => row.hasAttribute("data-open");
    if (wanted === "" || wanted === "all") return () => true;
    return (row) => value(row, name).split(" ").includes(wanted);
  }

  function comparisonOf(key) {
    const order = [...(form.elements[key]?.options ?? [])].map((option) => option.value);
    const rank = cached((row) => {
      const text = value(row, key);
      if (key === "hits") return Number(text.replaceAll(",", ""));
      // gfx90a belongs between gfx803 and gfx1030.
      if (key === "target") return text.replace(/^gfx(?=...$)/, "gfx0");
      return order.length > 0 ? order.indexOf(text) : text;
    });
    return (a, b) => (rank(a) > rank(b)) - (rank(a) < rank(b));
  }

  function showMore(count) {
    body.append(...matching.slice(body.rows.length, body.rows.length + count));
    const size = (list) => list.length.toLocaleString("en");
    const [shown, found, all] = [body.rows, matching, rows].map(size);
    more.hidden = shown === found;
    section.querySelector("#count").textContent =
      `${found} of ${all} findings` + (more.hidden ? "" : `, the first ${shown} shown`);
  }

  function render() {
    const tests = controls.map(testOf);
    matching = rows.filter((row) => tests.every((test) => test(row)));
    const [key, sign] = sort.startsWith("-") ? [sort.slice(1), -1] : [sort, 1];
    if (keys.includes(key)) {
      const compare = comparisonOf(key);
      matching.sort((a, b) => sign * compare(a, b));
    }
    for (const heading of headings) {
      const direction = sign > 0 ? "ascending" : "descending";
      heading.setAttribute("aria-sort", heading.dataset.key === key ? direction : "none");
    }
    body.replaceChildren();
    showMore(PAGE);
    body.classList.add("ready");
  }

  function readAddress() {
    const state = new URLSearchParams(location.hash.slice(1));
    for (const control of controls) {
      control.value = state.get(control.name) ?? "";
      if (control.selectedIndex === -1) control.value = "";
    }
    sort = state.get("sort") ?? "";
    render();
    if (location.hash) section.scrollIntoView();
  }

  function writeAddress() {
    const state = [...new FormData(form), ["sort", sort]].filter(([, text]) => text !== "");
    history.replaceState(null, "", `#${new URLSearchParams(state).toString() || section.id}`);
    render();
  }

  for (const heading of headings) {
    heading.addEventListener("click", () => {
      const { key } = heading.dataset;
      const [first, second] = ["hits", "seen"].includes(key) ? [`-${key}`, key] : [key, `-${key}`];
      sort = sort === first ? second : first;
      writeAddress();
    });
  }
  form.addEventListener("input", writeAddress);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    const next = matching[body.rows.length];
    showMore(5 * PAGE);
    next.querySelector("a").focus();
  });
  addEventListener("hashchange", readAddress);
  addEventListener("click", ({ target }) => {
    // A link to the present address raises no hashchange.
    if (target.closest("a[href*='#']")?.href === location.href) readAddress();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === form.elements.q) return;
    event.preventDefault();
    form.elements.q.focus();
  });
  readAddress();
}

function addCopyButton(block) {
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  button.addEventListener("click", async () => {
    // Where the clipboard is closed to the page, the text is at least selected.
    getSelection().selectAllChildren(block);
    await navigator.clipboard?.writeText(`${block.textContent}\n`);
    button.textContent = navigator.clipboard ? "Copied" : "Selected";
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  const frame = Object.assign(document.createElement("div"), { className: "frame" });
  block.replaceWith(frame);
  frame.append(block, button);
}

addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("#findings").forEach(setUpTable);
  document.querySelectorAll(".copyable").forEach(addCopyButton);
});
