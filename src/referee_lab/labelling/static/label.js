const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const onPage = new Set(data.clips.map((clip) => clip.id));

// Clip id to answer, in the order given. A skipped clip has the empty answer.
let given = new Map();

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    byId("unsaved").hidden = false;
  }
}

function load() {
  withStorage((storage) => (given = new Map(JSON.parse(storage.getItem(data.store)) ?? [])));
  show();
}

function save() {
  withStorage((storage) => storage.setItem(data.store, JSON.stringify([...given])));
  show();
}

const current = () => data.clips.find((clip) => !given.has(clip.id));

function show() {
  const clip = current();
  const seen = data.clips.filter(({ id }) => given.has(id));
  const labelled = `${seen.filter(({ id }) => given.get(id)).length} of ${data.clips.length} labelled.`;
  Object.assign(byId("progress"), { max: data.clips.length || 1, value: seen.length });
  byId("status").textContent = `${labelled} ${clip ? clip.about : `No clips are left. Download ${data.download}.`}`;
  byId("frames").replaceChildren(
    ...(clip?.frames ?? []).map((src, place) => Object.assign(new Image(), { src, alt: `Keyframe ${place + 1}` })),
  );
}

function answer(text) {
  const clip = current();
  if (clip) given.set(clip.id, text);
  save();
}

function undo() {
  given.delete([...given.keys()].findLast((id) => onPage.has(id)));
  save();
}

function download() {
  const quoted = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const rows = data.clips.map((clip) => [...clip.cells, given.get(clip.id) ?? ""].map(quoted).join(","));
  const file = new Blob([["episode,start,end,camera,answer", ...rows, ""].join("\n")], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: data.download }).click();
}

for (const button of document.querySelectorAll("[data-answer]")) {
  button.addEventListener("click", () => answer(button.dataset.answer));
}
byId("undo").addEventListener("click", undo);
byId("download").addEventListener("click", download);
addEventListener("storage", load); // The page may be open in two tabs.
addEventListener("keydown", (event) => {
  // A key that is held down would label clips unseen.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (data.keys.includes(key)) answer(data.answers[data.keys.indexOf(key)]);
  else if (key === "u" || key === "backspace") undo();
  else if (key === "arrowright") answer("");
});
load();
