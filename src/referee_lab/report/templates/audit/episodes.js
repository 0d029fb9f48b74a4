// Filters the episodes by group and check, and plays stretches. The filters live in the address, so Back keeps them.
const FIRST_SHOWN = 12;
const [heading, filters, list, more, matching, player] = ["episodes", "filters", "timelines", "more", "matching", "player"].map(
  (id) => document.getElementById(id),
);
const episodes = [...list.children];

function filter(limit = FIRST_SHOWN) {
  const [group, check] = [filters.group.value, filters.check.value];
  const parts = (episode) => [...episode.querySelectorAll("[data-check]")];
  const share = (episode) => Math.max(0, ...parts(episode).map(({ dataset }) => (dataset.check === check ? +dataset.share : 0)));
  let found = episodes.filter((episode) => !group || episode.dataset.group === group);
  if (check) found = found.filter(share).sort((a, b) => share(b) - share(a));
  const shown = found.slice(0, limit);
  for (const episode of episodes) episode.hidden = !shown.includes(episode);
  for (const part of parts(list)) part.hidden = ![part.dataset.check, ""].includes(check);
  list.prepend(...shown);
  matching.textContent = found.length === 1 ? "1 episode" : `${found.length || "No such"} episodes`;
  Object.assign(more, { hidden: found.length <= limit, textContent: `Show all ${found.length}` });
}

function followAddress() {
  const [section, query] = location.hash.split("?");
  if (["", "#episodes"].includes(section)) {
    const wanted = new URLSearchParams(query);
    for (const select of filters.elements) select.value = wanted.get(select.name) ?? "";
  }
  filter();
  if (query === undefined) return;
  heading.scrollIntoView();
  heading.focus();
}

filters.onchange = () => {
  history.replaceState(null, "", `#episodes?${new URLSearchParams(new FormData(filters))}`);
  filter();
};
more.onclick = () => filter(Infinity);
for (const type of ["hashchange", "pageshow"]) addEventListener(type, followAddress);
followAddress();

// A few stretches are in the page. The others play from the footage, or open where it lies on the Hub.
function play(link) {
  const [video, caption] = player.children;
  const [start, end] = link.dataset.video ? [0, Infinity] : link.hash.slice("#t=".length).split(",").map(Number);
  const file = Object.assign(document.createElement("a"), { href: link.href, textContent: "the video file" });
  const where = `${link.closest(".episode").querySelector("h3").textContent}, ${link.textContent}.`;
  caption.replaceChildren(where, ...(link.dataset.video ? [" Its first seconds. The rest is in ", file, "."] : []));
  video.hidden = false;
  video.onerror = () => {
    video.hidden = true;
    caption.replaceChildren(`${where} The footage has moved, or this browser cannot play it. Open `, file, ` at ${start} s in a player.`);
  };
  video.ontimeupdate = () => video.currentTime >= end && (video.currentTime = start);
  video.onended = () => {
    video.currentTime = start;
    video.play();
  };
  Object.assign(video, { src: link.dataset.video ?? link.href.split(",").slice(0, -1).join(","), autoplay: true });
  player.showModal();
}

player.onclose = () => player.firstElementChild.pause();
list.addEventListener("click", (event) => {
  const link = event.target.closest("a.play");
  if (!link || (!link.dataset.video && link.getAttribute("href").startsWith("https:"))) return;
  event.preventDefault();
  play(link);
});
