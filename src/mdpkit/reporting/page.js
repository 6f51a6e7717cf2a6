"use strict";
const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("rows").textContent);
const table = byId("states"), search = byId("search"), more = byId("more");
const headings = [...table.tHead.rows[0].cells];
const isNumber = headings.map((cell) => cell.classList.contains("number"));
const collator = new Intl.Collator(undefined, { numeric: true });
const words = (text) => text.toLowerCase().replace(/\s*=\s*/g, "=").split(/[\s,()]+/).filter(Boolean);
const first = table.tBodies[0].rows.length;
let found = rows, shown = first, column = -1, direction = 1, index;

function number(text) {
  const plain = text.replace(/[,%>]/g, "").replace(/−/g, "-").replace("∞", "Infinity");
  return plain.startsWith("<") ? Number.MIN_VALUE : parseFloat(plain);
}

function compare(a, b) {
  if (!isNumber[column]) return direction * collator.compare(a[column], b[column]);
  const x = number(a[column]), y = number(b[column]);
  return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : direction * ((x > y) - (x < y));
}

function draw() {
  const body = document.createElement("tbody");
  for (const row of found.slice(0, shown)) {
    const line = body.insertRow();
    row.forEach((text, k) => {
      Object.assign(line.insertCell(), { textContent: text, className: headings[k].className });
    });
  }
  table.tBodies[0].replaceWith(body);
  const count = (n) => n.toLocaleString("en"), matching = search.value.trim() ? " that match" : "";
  byId("count").textContent = `Showing ${count(body.rows.length)} of ${count(found.length)}${matching}.`;
  more.hidden = found.length <= shown;
}

// Whole words are tried first, so that "stock=3" does not also find "stock=30".
function update() {
  const wanted = words(search.value);
  index ??= rows.map((row) => ` ${words(row.filter((_, k) => !isNumber[k]).join(" ")).join(" ")} `);
  const having = (pad) => rows.filter((_, k) => wanted.every((x) => index[k].includes(pad + x + pad)));
  found = having(" ");
  if (!found.length) found = having("");
  if (column >= 0) found.sort(compare);
  shown = first;
  draw();
}

headings.forEach((cell, k) => {
  const button = Object.assign(document.createElement("button"), { textContent: cell.textContent });
  cell.replaceChildren(button);
  button.onclick = () => {
    direction = column === k ? -direction : 1;
    column = k;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    cell.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    update();
  };
});
search.oninput = update;
more.onclick = () => { shown += 200; draw(); };
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((x) => { x.open = true; }));
search.hidden = false;
draw();
