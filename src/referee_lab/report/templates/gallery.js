const filters = document.getElementById("filters");
const cards = [...document.querySelectorAll(".card")];

filters.addEventListener("change", () => {
  const { gold, truth, error } = Object.fromEntries(new FormData(filters));
  for (const card of cards) {
    card.hidden = Boolean(
      (gold && card.dataset.gold !== gold) ||
        (truth && card.dataset.truth !== truth) ||
        (error && !card.dataset.errors.split(" ").includes(error)),
    );
  }
  document.getElementById("shown").textContent = `${cards.filter((card) => !card.hidden).length} of ${cards.length} clips`;
});
