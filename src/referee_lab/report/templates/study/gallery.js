const sum = (kinds) => kinds.reduce((total, [, count]) => total + count, 0);

function filter(gallery) {
  const wanted = Object.fromEntries(new FormData(gallery.querySelector("form")));
  const matches = (gold, truth, errors) =>
    (!wanted.gold || gold === wanted.gold) &&
    (!wanted.truth || truth === wanted.truth) &&
    (!wanted.error || errors.split(" ").includes(wanted.error));
  const cards = [...gallery.querySelectorAll(".card")];
  for (const card of cards) card.hidden = !matches(card.dataset.gold, card.dataset.truth, card.dataset.errors);
  const shown = cards.filter((card) => !card.hidden).length;
  const totals = JSON.parse(gallery.dataset.totals);
  const matching = sum(totals.filter(([traits]) => matches(...traits)));
  const counts = `${matching.toLocaleString("en")} of ${sum(totals).toLocaleString("en")} ${sum(totals) === 1 ? "clip" : "clips"}`;
  const rest = shown < matching ? `; ${shown} of them ${shown === 1 ? "is" : "are"} shown` : "";
  gallery.querySelector("[role=status]").textContent = counts + rest;
}

for (const gallery of document.querySelectorAll(".gallery")) {
  gallery.addEventListener("change", () => filter(gallery));
  filter(gallery);
}
