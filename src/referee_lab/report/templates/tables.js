// Sorts tables, and keeps their columns from slipping off a narrow screen unnoticed.
const PHONE_WIDTH = 700;
const collator = new Intl.Collator("en", { numeric: true });

function compare(first, second) {
  if (first.dataset.sort && second.dataset.sort) return first.dataset.sort - second.dataset.sort;
  return collator.compare(first.textContent.trim(), second.textContent.trim());
}

function sortBy(heading) {
  const [body, column] = [heading.closest("table").tBodies[0], heading.cellIndex];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const isEmpty = (row) => row.cells[column].textContent.trim() === "-";
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  body.append(...[...body.rows].sort((a, b) => isEmpty(a) - isEmpty(b) || sign * compare(a.cells[column], b.cells[column])));
}

// On a phone each row becomes a list of its cells. On a wider screen, a line says that the table scrolls.
function fit(region) {
  region.classList.remove("stacked", "overflowing");
  if (region.scrollWidth > region.clientWidth) region.classList.add(innerWidth < PHONE_WIDTH ? "stacked" : "overflowing");
}

const regions = document.querySelectorAll(".scroll");
for (const region of regions) {
  const [head, ...rows] = region.querySelector("table").rows;
  for (const row of rows) for (const cell of row.cells) cell.dataset.heading = head.cells[cell.cellIndex]?.textContent;
  for (const button of head.querySelectorAll("button")) button.onclick = () => sortBy(button.parentElement);
}
for (const type of ["resize", "toggle", "hashchange"]) addEventListener(type, () => regions.forEach(fit), true);
regions.forEach(fit);
