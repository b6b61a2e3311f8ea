const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function showPlan(point) {
  for (const card of all("[data-plan]")) card.hidden = card.dataset.plan !== point;
  for (const mark of all("[data-point]")) {
    mark.classList.toggle("chosen", mark.dataset.point === point);
  }
}
for (const mark of all("[data-point]")) {
  mark.onpointerenter = mark.onfocus = () => showPlan(mark.dataset.point);
}
showPlan(document.querySelector("[data-plan]:not([hidden])")?.dataset.plan);

function showPick(pick) {
  for (const part of all("[data-pick]")) part.hidden = part.dataset.pick !== pick;
  for (const tab of all("nav button")) tab.setAttribute("aria-pressed", tab.textContent === pick);
}
for (const tab of all("nav button")) tab.onclick = () => showPick(tab.textContent);
showPick(document.querySelector("nav button")?.textContent);

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of all("th", table)) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const rows = all("tbody tr", table).sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    if (a.dataset.value) return sign * (a.dataset.value - b.dataset.value);
    return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  });
  table.tBodies[0].append(...rows);
}
for (const heading of all(".sortable th")) heading.onclick = () => sortBy(heading);
