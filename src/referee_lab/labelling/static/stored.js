// Keeps answers in the browser, until they are downloaded.
const data = JSON.parse(byId("data").textContent);
const cards = new Map(data.clips.map((clip) => [clip.id, { ...clip, question: data.question }]));
// Browsers give all local files one storage. A page that is made again has the same path, and no other has.
const store = `${data.store} ${location.pathname}`;
const place = (row) => JSON.stringify(data.place.map((column) => row[column]));
const earlier = new Map(data.earlier.map((row) => [place(row), row]));

// Chromium gives a storage that saves nothing to a page that asks before the browser has registered it,
// as happens while the browser is busy. Any answer from the browser shows that it has.
await navigator.locks?.query().catch(() => {});

// By clip. Each has its row, so that it outlives the page that asked for it.
let kept = new Map();

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    showProblem("This browser does not keep your progress. Download it before you leave.");
  }
}

function read(storage) {
  const first = JSON.parse(storage.getItem(data.firstStore)) ?? [];
  const upgraded = first
    .filter(([id]) => cards.has(id))
    .map(([id, answer]) => [id, { given: answer || UNSURE, row: cards.get(id).row }]);
  kept = new Map([...upgraded, ...(JSON.parse(storage.getItem(store)) ?? [])]);
}

function answerTo(id) {
  const { row } = cards.get(id);
  const filed = earlier.get(place(row));
  const given = filed?.video_hash === row.video_hash && filed.answer;
  return kept.get(id) ?? (given ? { given } : undefined);
}

const write = () => withStorage((storage) => storage.setItem(store, JSON.stringify([...kept])));
const offPage = () => [...kept.keys()].filter((id) => !cards.has(id));

function nextCard() {
  const seen = [...cards.keys()].filter(answerTo);
  const labelled = seen.filter((id) => !isUnsure(answerTo(id))).length;
  showHeadway({
    answers: seen.length,
    remaining: cards.size - seen.length,
    count: `${labelled} of ${cards.size} labelled.`,
    statement: `This browser keeps your answers. They count once you have downloaded ${data.download}.`,
  });
  return [...cards.values()].find(({ id }) => !answerTo(id));
}

const page = new Page({
  skips: true,
  display: (media) => byId("frames").replaceChildren(...keyframes(media.frames)),
  save(card, given) {
    kept.set(card.id, { given, row: card.row });
    write();
    return nextCard();
  },
});

function load() {
  withStorage(read);
  page.answered = [...cards.values()].map((card) => ({ ...card, given: answerTo(card.id)?.given })).filter((c) => c.given);
  byId("off-page").hidden = !offPage().length;
  page.show((page.fresh = nextCard()));
}

function download() {
  const rows = new Map(earlier);
  const put = (row, one) => {
    const answer = !one || isUnsure(one) ? "" : one.given;
    rows.set(place(row), { ...earlier.get(place(row)), ...row, answer });
  };
  // The file may have been corrected since those were downloaded.
  for (const one of kept.values()) if (!earlier.get(place(one.row))?.answer) put(one.row, one);
  for (const { id, row } of cards.values()) put(row, answerTo(id));
  const quoted = (cell = "") => (/[",\r\n]|^\s|\s$/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = [...rows.values()].map((row) => data.columns.map((column) => quoted(row[column])));
  const file = new Blob([[data.columns, ...lines, ""].join("\n")], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: data.download }).click();
}

byId("download").onclick = download;
byId("forget").onclick = () => {
  if (!confirm(`Forget ${offPage().length} answers to clips that are not on this page?`)) return;
  for (const id of offPage()) kept.delete(id);
  write();
  load();
};
addEventListener("storage", (event) => event.key === store && load()); // The page may be open in two tabs.
byId("desk").hidden = false;
load();
