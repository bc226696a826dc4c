// The page is complete without this script. It adds the dark theme, the tooltips and unfolding, and inserts only text, never HTML.
"use strict";

const tip = document.getElementById("tip");
let chosen = [];

function element(tag, text, ...children) {
  const made = document.createElement(tag);
  made.append(text, ...children);
  return made;
}

function hide() {
  for (const marker of chosen) {
    marker.classList.remove("chosen");
    marker.ownerSVGElement?.querySelector(".cursor").removeAttribute("x1");
  }
  chosen = [];
  tip.hidden = true;
}

function show(markers) {
  hide();
  chosen = markers;
  const [first] = markers;
  const cursor = first.ownerSVGElement.querySelector(".cursor");
  for (const end of ["x1", "x2"]) cursor.setAttribute(end, first.getAttribute("x"));
  tip.replaceChildren(element("b", first.dataset.at));
  for (const marker of markers) {
    marker.classList.add("chosen");
    tip.append(element("p", element("span", marker.parentNode.dataset.name), element("b", marker.dataset.value)));
  }
  placeTip(first, parseFloat(first.getAttribute("y")) > 50);
}

function placeTip(target, isLow) {
  tip.style.left = "0";
  tip.hidden = false;
  const box = target.getBoundingClientRect();
  const fitsRight = box.right + 12 + tip.offsetWidth < document.documentElement.clientWidth;
  tip.style.left = `${scrollX + (fitsRight ? box.right + 12 : Math.max(box.left - 12 - tip.offsetWidth, 4))}px`;
  tip.style.top = `${scrollY + (isLow ? box.top - 16 - tip.offsetHeight : box.bottom + 16)}px`;
}

function addChartTooltip(frame) {
  const share = (marker, axis) => parseFloat(marker.getAttribute(axis)) / 100;
  const markers = [...frame.querySelectorAll("use")].sort((one, other) => share(one, "x") - share(other, "x"));
  if (markers.length === 0) return;
  const labels = [...new Set(markers.map((marker) => marker.dataset.at))];
  let index = 0;
  const go = (to) => {
    index = Math.min(Math.max(to, 0), labels.length - 1);
    show(markers.filter((marker) => marker.dataset.at === labels[index]));
  };
  const point = (event) => {
    const box = frame.firstElementChild.getBoundingClientRect();
    // Vertical distance has a small weight, which is enough to select an outlier among many markers.
    const distance = (marker) =>
      Math.abs(box.left + share(marker, "x") * box.width - event.clientX) +
      Math.abs(box.top + share(marker, "y") * box.height - event.clientY) / 8;
    go(labels.indexOf(markers.reduce((best, next) => (distance(next) < distance(best) ? next : best)).dataset.at));
  };
  frame.addEventListener("pointermove", point);
  frame.addEventListener("pointerdown", point);
  frame.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hide());
  frame.addEventListener("focus", () => go(index));
  frame.addEventListener("blur", hide);
  frame.addEventListener("keydown", (event) => {
    if (event.key === "Escape") hide();
    const to = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: labels.length }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    go(to);
  });
}

function addHeatMapTooltip(frame) {
  const rows = [...frame.querySelectorAll("tr")].slice(1).map((row) => [...row.querySelectorAll("td")]);
  const headers = frame.querySelectorAll("th[scope=col]");
  const within = (value, count) => Math.min(Math.max(value, 0), count - 1);
  let [row, column] = [0, 0];
  const go = (toRow, toColumn) => {
    [row, column] = [within(toRow, rows.length), within(toColumn, headers.length)];
    const tile = rows[row][column];
    hide();
    chosen = [tile];
    tile.classList.add("chosen");
    const at = tile.dataset.at ?? `${tile.parentNode.cells[0].textContent} × ${headers[column].textContent}`;
    tip.replaceChildren(element("b", at), element("p", tile.dataset.value ?? "not measured"));
    placeTip(tile, tile.getBoundingClientRect().top > innerHeight / 2);
  };
  const point = ({ target }) =>
    target.matches("th ~ td") ? go(target.parentNode.rowIndex - 1, target.cellIndex - 1) : hide();
  frame.addEventListener("pointerover", point);
  frame.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hide());
  frame.addEventListener("focus", () => go(row, column));
  frame.addEventListener("blur", hide);
  frame.addEventListener("keydown", (event) => {
    if (event.key === "Escape") hide();
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    go(row + step[0], column + step[1]);
  });
}

document.querySelectorAll(".frame").forEach(addChartTooltip);
document.querySelectorAll(".tiles").forEach(addHeatMapTooltip);

const theme = document.getElementById("theme");
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () => document.documentElement.classList.toggle("dark", prefersDark.matches);
followSystem();
prefersDark.addEventListener("change", followSystem);
theme.addEventListener("click", () => document.documentElement.classList.toggle("dark"));
theme.hidden = false;

// Only what the reader has unfolded is printed.
const unfold = document.getElementById("unfold");
unfold.addEventListener("click", () => document.querySelectorAll("details").forEach((each) => (each.open = true)));
unfold.hidden = false;

function unfoldTarget(hash) {
  const target = document.getElementById(hash.slice(1));
  let details = target?.querySelector(":scope > details.section") ?? target?.closest("details");
  for (; details; details = details.parentNode.closest("details")) details.open = true;
  target?.scrollIntoView();
}

for (const link of document.querySelectorAll("a")) link.addEventListener("click", () => unfoldTarget(link.hash));
unfoldTarget(location.hash);
