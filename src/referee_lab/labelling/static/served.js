// Keeps answers on the server, and plays the clips.
const LOST = "The connection to the app is lost. Every earlier answer is saved. Trying again…";
const HEARTBEAT_MS = 1000;
const DRAWN_WITHIN_MS = 50;
const PATIENCE_MS = 8000; // A network that drops out gives no error, only silence.
const signed = (path) => path + location.search;
let name = null;
let state = "open"; // Then "closing", and "closed" once the last word has come.

async function request(path, options) {
  const response = await fetch(signed(path), options).catch(() => Promise.reject(new Error(LOST)));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function post(action, message, signal) {
  const headers = { "Content-Type": "application/json" };
  const body = JSON.stringify({ name, ...message });
  const response = await request(action, { method: "POST", headers, body, signal });
  const { result, ending, last } = await response.json();
  if (ending && state !== "closed") showEnding(ending, last);
  return result;
}

function showEnding({ heading, statement, warnings, notes }, last) {
  state = last ? "closed" : "closing";
  byId("ending").replaceChildren(
    element("h2", {}, heading),
    element("p", { className: "verdict" }, statement),
    ...warnings.map((text) => element("p", { className: "warning" }, text)),
    ...notes.map((text) => element("p", {}, text)),
  );
  for (const id of ["desk", "welcome", "person", "problem"]) byId(id).hidden = true;
  byId("ending").hidden = false;
}

// Downloads of the clip on the screen and of those to come, by the video's address.
const loads = new Map();
let onScreen = null;

function load(media) {
  if (!loads.has(media.video)) {
    const images = keyframes(media.frames.map(signed));
    const loaded = (image) => new Promise((onload, onerror) => Object.assign(image, { onload, onerror }));
    const frames = Promise.all(images.map(loaded)).then(() => images, () => null);
    const control = new AbortController();
    const video = request(media.video, { signal: control.signal }).then((response) => response.blob());
    loads.set(media.video, { frames, control, video: video.catch((error) => error) });
  }
  return loads.get(media.video);
}

function loadOnly(wanted) {
  for (const [address, { control }] of loads) {
    if (address === onScreen || wanted.some((media) => media.video === address)) continue;
    control.abort();
    loads.delete(address);
  }
  wanted.forEach(load);
}

function play(video) {
  const player = byId("video");
  URL.revokeObjectURL(player.src);
  player.removeAttribute("src");
  if (video instanceof Blob) player.src = URL.createObjectURL(video);
  else player.load();
  Object.assign(player, { hidden: video instanceof Error, controls: player.matches(":hover") });
  byId("unplayable").textContent = player.hidden ? `No video. ${video.message}` : "";
}

async function display(media) {
  if (onScreen === media.video) return;
  const { frames, video } = load(media);
  const images = await frames;
  if (!images) {
    loads.delete(media.video);
    throw new Error(LOST);
  }
  onScreen = media.video;
  byId("frames").replaceChildren(...images);
  byId("video").style.aspectRatio = images[0].naturalWidth / images[0].naturalHeight;
  play(null);
  video.then((loaded) => onScreen === media.video && play(loaded));
}

let prefetch;

function take(turn) {
  clearTimeout(prefetch); // It waits, so that the clip that is due gets on the screen first.
  if (turn?.card) prefetch = setTimeout(loadOnly, DRAWN_WITHIN_MS, [turn.card.media, ...turn.ahead]);
  return turn?.card;
}

const page = new Page({
  display,
  async save(card, answer) {
    const turn = await post("answer", { card: card.id, answer }).catch((error) => {
      throw new Error(`That answer was not saved. ${error.message}`);
    });
    if (!turn) throw new Error("That answer was not saved, since the app had closed.");
    showProblem("");
    setTimeout(askHeadway, DRAWN_WITHIN_MS);
    return take(turn);
  },
});

let disconnected = false;

async function askHeadway() {
  try {
    const headway = await post("headway", {}, AbortSignal.timeout(PATIENCE_MS));
    if (disconnected || !page.shown) showProblem("");
    disconnected = false;
    if (!headway) return;
    showHeadway(headway);
    byId("waiting").hidden = !(byId("complete").hidden = headway.remaining > 0);
    // Never in place of a card on the screen: a key on its way down would answer the wrong one.
    if (!page.shown && headway.remaining) await page.act(deal);
  } catch (error) {
    disconnected = true;
    if (state !== "closed") showProblem(error.message);
  }
}

async function deal() {
  await page.show((page.fresh = take(await post("turn"))));
}

async function begin(person) {
  name = person;
  page.answered = (await post("answered")) ?? [];
  await deal();
  sessionStorage.setItem("name", name);
  Object.assign(byId("person"), { textContent: `${name} (change)`, hidden: state !== "open" });
  byId("welcome").hidden = true;
  byId("desk").hidden = state !== "open";
  heartbeat();
}

async function heartbeat() {
  await askHeadway();
  if (state !== "closed") setTimeout(heartbeat, HEARTBEAT_MS);
}

byId("welcome").onsubmit = (event) => {
  event.preventDefault();
  page.act(() => begin(byId("name").value.trim()));
};
byId("person").onclick = () => {
  sessionStorage.removeItem("name");
  location.reload();
};
// Its controls would cover the bottom of the picture, which is where hands are.
for (const [type, controls] of Object.entries({ mouseenter: true, focus: true, mouseleave: false })) {
  byId("video").addEventListener(type, () => (byId("video").controls = controls));
}
byId("finish").onclick = () => page.act(() => post("finish"));

if (sessionStorage.getItem("name")) page.act(() => begin(sessionStorage.getItem("name")));
else {
  byId("welcome").hidden = false;
  byId("name").focus();
}
