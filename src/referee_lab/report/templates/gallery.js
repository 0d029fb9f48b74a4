const filters = document.getElementById("filters");
const cards = [...document.querySelectorAll(".card")];
const totals = JSON.parse(document.getElementById("totals").textContent);

const sum = (kinds) => kinds.reduce((total, [, count]) => total + count, 0);

function filter() {
  const wanted = Object.fromEntries(new FormData(filters));
  const matches = (gold, truth, errors) =>
    (!wanted.gold || gold === wanted.gold) &&
    (!wanted.truth || truth === wanted.truth) &&
    (!wanted.error || errors.split(" ").includes(wanted.error));
  for (const card of cards) card.hidden = !matches(card.dataset.gold, card.dataset.truth, card.dataset.errors);
  const shown = cards.filter((card) => !card.hidden).length;
  const matching = sum(totals.filter(([traits]) => matches(...traits)));
  const counts = `${matching.toLocaleString("en")} of ${sum(totals).toLocaleString("en")} clips`;
  document.getElementById("shown").textContent = shown < matching ? `${counts}; ${shown} of them are shown` : counts;
}

filters.addEventListener("change", filter);
filter();
