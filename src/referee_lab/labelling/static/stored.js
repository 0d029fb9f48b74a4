// Keeps answers in the browser until they are downloaded, and merges them with the file that this page was made from.
const data = JSON.parse(byId("data").textContent);
const cards = new Map(data.clips.map((clip) => [clip.id, clip]));
// Browsers give all local files one storage. A page that is made again has the same path, and no other has.
const store = `${data.store} ${location.pathname}`;
// A spreadsheet writes 2.0 as 2.
const place = (row) => JSON.stringify(data.place.map((column) => (isNaN(row[column]) ? row[column] : +row[column])));
const filedByClip = new Map(data.filed.map(({ clip, row }) => [clip, row]));
const filedByPlace = new Map(data.filed.map(({ row }) => [place(row), row]));
const filedRow = (id, row) => filedByClip.get(id) ?? filedByPlace.get(place(row));
const asCell = (given) => (given === UNSURE ? "" : given);

// Chromium gives a storage that saves nothing to a page that asks before the browser has registered it,
// as happens while the browser is busy. Any answer from the browser shows that it has.
await navigator.locks?.query().catch(() => {});

// By clip. An entry has the answer that was `given`, and its `row`, so that it outlives the page that asked for it.
// `older` lists the cells that it superseded, which a file may still hold. `fileVersion` is the file that it was
// last compared with. `reached` says how far it has come: the "browser", a "download" or the "file".
let kept = new Map();
let downloads = 0;
// Without the answers about a video that has since been replaced.
const hashes = new Map(data.clips.map(({ row }) => [row.episode + row.camera, row.video_hash]));
const current = () => [...kept].filter(([, { row }]) => [undefined, row.video_hash].includes(hashes.get(row.episode + row.camera)));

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
  const entries = [...upgraded, ...(JSON.parse(storage.getItem(store)) ?? [])];
  kept = new Map(entries.map(([id, entry]) => [id, { older: [""], reached: "browser", ...entry }]));
  downloads = Number(storage.getItem(`${store} downloads`));
}

function write() {
  withStorage((storage) => {
    storage.setItem(`${store} downloads`, downloads);
    storage.setItem(store, JSON.stringify([...kept]));
  });
}

// A three-way merge. Says which answer is the newer: the "browser"'s or the "file"'s, or that it is "unknown".
function newer(entry, filed) {
  if (filed === asCell(entry.given)) return "file";
  if (entry.fileVersion === data.fileVersion) return "browser";
  if (filed === undefined) return entry.reached === "file" && data.filed.length ? "unknown" : "browser";
  if (entry.reached === "browser") return entry.older.includes(filed) ? "browser" : "unknown";
  return entry.older.includes(filed) ? "unknown" : "file";
}

function takeFiled(id, entry) {
  const filed = filedRow(id, entry.row)?.answer;
  const given = filed || (entry.given === UNSURE && UNSURE);
  if (given) kept.set(id, { ...entry, given, older: [], reached: "file", fileVersion: data.fileVersion });
  else kept.delete(id);
}

function give(id, row, given) {
  const before = kept.get(id);
  // Every download has a row for each clip of the page, and an empty cell where there is no answer.
  const superseded = before ? [...before.older, asCell(before.given)] : downloads ? [""] : [];
  const older = [...new Set([...superseded, filedRow(id, row)?.answer])].filter((cell) => cell !== undefined);
  kept.set(id, { given, row, older, reached: "browser", fileVersion: data.fileVersion });
}

// Takes the file's newer answers, and returns the entries in conflict with it.
function merge() {
  const conflicts = [];
  for (const [id, entry] of current()) {
    const winner = newer(entry, filedRow(id, entry.row)?.answer);
    if (winner === "file") takeFiled(id, entry);
    else if (winner === "unknown") conflicts.push([id, entry]);
  }
  return conflicts;
}

function conflictChoice([id, entry]) {
  const { episode, start, end } = entry.row;
  const option = (text, keep) => {
    const onclick = () => {
      keep();
      openPage();
    };
    return element("button", { onclick }, text);
  };
  const filed = filedRow(id, entry.row)?.answer || "no answer";
  const ours = option(`This browser: ${worded(entry.given)}`, () => give(id, entry.row, entry.given));
  const theirs = option(`The file: ${filed}`, () => takeFiled(id, entry));
  const where = element("p", {}, `Episode ${episode}, ${start} s to ${end} s`);
  return element("div", {}, where, element("div", { className: "row" }, ours, theirs));
}

const answerTo = (id) => kept.get(id)?.given ?? (filedByClip.get(id)?.answer || undefined);
const offPage = () => current().filter(([id, entry]) => !cards.has(id) && entry.reached !== "file");

function nextCard() {
  const given = [...cards.keys()].map(answerTo).filter(Boolean);
  showProgress({
    answers: given.length,
    remaining: cards.size - given.length,
    count: `${given.filter(asCell).length} of ${cards.size} labelled.`,
    statement: `This browser keeps your answers. They count once you have downloaded ${data.download}.`,
  });
  return [...cards.values()].find(({ id }) => !answerTo(id));
}

const page = new Page({
  skips: true,
  display: async (media) => byId("frames").replaceChildren(...(await keyframes(media.frames))),
  save(card, given) {
    give(card.id, card.row, given);
    write();
    return { next: nextCard(), counted: true };
  },
});

function showCards() {
  const hasNothing = !cards.size && !offPage().length && !data.filed.length;
  page.given = [...cards.values()].map((card) => ({ ...card, given: answerTo(card.id) })).filter((card) => card.given);
  page.fresh = nextCard();
  byId("off-page").hidden = !offPage().length;
  byId("download").hidden = hasNothing;
  setText("last-step", hasNothing ? "There is nothing to download." : `Download ${data.download} with the button above.`);
  return page.show(page.fresh);
}

async function openPage() {
  const conflicts = merge();
  write();
  byId("choices").replaceChildren(...conflicts.map(conflictChoice));
  byId("conflicts").hidden = !conflicts.length;
  byId("download").disabled = conflicts.length > 0;
  if (conflicts.length) return;
  await showCards();
  byId("desk").hidden = false;
}

function download() {
  const rows = new Map(data.filed.map(({ row }) => [row, row]));
  for (const { id, row } of cards.values()) if (!filedRow(id, row)) rows.set(id, row);
  for (const [id, entry] of current()) {
    const filed = filedRow(id, entry.row);
    if (filed?.answer === asCell(entry.given)) continue;
    rows.set(filed ?? id, { ...filed, ...entry.row, answer: asCell(entry.given) });
    entry.reached = "download";
  }
  downloads += 1;
  write();
  const columns = [...new Set([...data.columns, ...[...rows.values()].flatMap(Object.keys)])];
  const quoted = (cell = "") => (/[",\r\n]|^\s|\s$/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = [columns, ...[...rows.values()].map((row) => columns.map((column) => row[column]))];
  const file = new Blob(lines.map((cells) => `${cells.map(quoted)}\n`), { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: data.download }).click();
}

byId("download").onclick = download;
byId("forget").onclick = () => {
  if (!confirm(`Forget ${offPage().length} answers to clips that are not on this page?`)) return;
  for (const [id] of offPage()) kept.delete(id);
  write();
  showCards();
};
// The page may be open in two tabs.
addEventListener("storage", (event) => {
  if (event.key !== store) return;
  withStorage(read);
  showCards();
});
withStorage(read);
openPage();
