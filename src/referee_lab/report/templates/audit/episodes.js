// Filters the episodes by group and check. The links of the tables set these filters.
const FIRST_SHOWN = 12;
const [byGroup, byLane, list, more, matching] = ["by-group", "by-lane", "timelines", "more", "matching"].map((id) =>
  document.getElementById(id),
);
const episodes = [...list.children];

function filter(limit = FIRST_SHOWN) {
  const share = (episode) => Number(episode.querySelector(`[data-lane="${byLane.value}"]`)?.dataset.share ?? 0);
  let found = episodes.filter((episode) => !byGroup.value || episode.dataset.group === byGroup.value);
  if (byLane.value) found = found.filter(share).sort((a, b) => share(b) - share(a));
  const shown = found.slice(0, limit);
  for (const episode of episodes) episode.hidden = !shown.includes(episode);
  for (const part of list.querySelectorAll("[data-lane]")) part.hidden = ![part.dataset.lane, ""].includes(byLane.value);
  list.prepend(...shown);
  matching.textContent = found.length === 1 ? "1 episode" : `${found.length || "No such"} episodes`;
  Object.assign(more, { hidden: found.length <= limit, textContent: `Show all ${found.length}` });
}

for (const link of document.querySelectorAll("a[data-lane]")) {
  link.onclick = () => {
    byGroup.value = link.dataset.group;
    byLane.value = link.dataset.lane;
    filter();
  };
}
byGroup.onchange = byLane.onchange = () => filter();
more.onclick = () => filter(Infinity);
filter();
