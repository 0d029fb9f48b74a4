// Keeps answers on the server.
const HEARTBEAT_MS = 1000;
const DRAWN_WITHIN_MS = 50;
const SLOW_MS = 1500;
const GONE_AFTER_MS = 10000;
const SAVING = "Still saving that answer…";
const LOST = "The connection to the app is lost. Every earlier answer is saved. Trying again…";
const GONE = "The app has stopped, or cannot be reached. If it was started again, open the new address that it printed.";
const UNCONFIRMED = "The app has not confirmed your last answer. This page sends it again as soon as it can.";
const HELD_BY_OTHERS = "Others have the last clips of this round. The next one will appear by itself.";
const NOT_LOADED = "The next clip has not loaded. This page keeps trying. If it stays so, press Stop and run the command again.";

// A reload keeps this, and so keeps its clip. Another tab or device has its own.
sessionStorage.page ??= crypto.getRandomValues(new Uint32Array(2)).join();
let name = null;
let state = "open"; // Then "closing", and "closed" once the last word has come.
let unconfirmed = null; // An answer whose reply was lost.
let lostAt = null;

async function post(action, message) {
  const { result, ending, last } = await postJson(action, { name, page: sessionStorage.page, ...message });
  if (ending && state !== "closed") showEnding(ending, last);
  return result;
}

// Our messages put keys and commands in backticks.
const prose = (text) => text.split(/`([^`\n]+)`/).map((part, place) => (place % 2 ? element("code", {}, part) : part));

// The server is about to end, and a page may not link to a file, so this page keeps a copy of the report.
async function linkToReport() {
  const report = await request("report", (response) => response.blob()).catch(() => null);
  const link = report && element("a", { href: URL.createObjectURL(report), target: "_blank" }, "Open the report");
  if (link) byId("ending").append(element("p", {}, link));
}

function showEnding({ heading, lines, has_report: hasReport }, last) {
  state = last ? "closed" : "closing";
  byId("ending").replaceChildren(element("h2", {}, heading), ...lines.map((text) => element("p", {}, ...prose(text))));
  if (hasReport) linkToReport();
  for (const id of ["desk", "welcome", "person", "stop", "problem"]) byId(id).hidden = true;
  byId("ending").hidden = false;
}

let prefetch;

function take(turn) {
  setText("why-waiting", turn?.card ? NOT_LOADED : HELD_BY_OTHERS);
  clearTimeout(prefetch); // It waits, so that the clip that is due gets on the screen first.
  if (turn?.card) prefetch = setTimeout(loadOnly, DRAWN_WITHIN_MS, [turn.card.media, ...turn.ahead]);
  return turn?.card;
}

async function save(card, answer) {
  const slow = setTimeout(showProblem, SLOW_MS, SAVING);
  try {
    const turn = await post("answer", { card: card.id, answer, reviewing: Boolean(card.given) });
    if (!turn) throw new Error("The app had closed.");
    unconfirmed = null;
    showProblem(turn.notice);
    setTimeout(askStatus, DRAWN_WITHIN_MS);
    return { next: take(turn), counted: !turn.notice };
  } catch (error) {
    unconfirmed = error instanceof NoReply ? { card, answer } : null;
    throw new Error(unconfirmed ? UNCONFIRMED : `That answer was not saved. ${error.message}`);
  } finally {
    clearTimeout(slow);
  }
}

const page = new Page({ display, save });

function showStatus({ progress, closes_in: closesIn, waits_for: waitsFor, corrections }) {
  showProgress(progress);
  page.showCorrectionCost(progress.correction_cost);
  if (!page.busy) page.showCorrections(corrections);
  byId("complete").hidden = progress.remaining > 0;
  byId("waiting").hidden = !progress.remaining;
  const unsure = page.answered.filter(isUnsure).length;
  const offer = unsure ? `You could not tell for ${unsure}. You can revisit those, or go back to correct an answer.` : "You can still go back and correct an answer.";
  const countdown = closesIn === null ? "" : ` Otherwise the results are written in ${closesIn} s.`;
  const others = ` The results wait for ${waitsFor.join(", ")}, who may still change an answer.`;
  setText("last-call", offer + (waitsFor.length ? others : countdown));
}

function showLoss(error) {
  lostAt ??= performance.now();
  if (error instanceof Restarted) {
    showEnding({ heading: "The app was started again", lines: [error.message] }, true);
  } else if (!(error instanceof NoReply)) {
    showProblem(error.message);
  } else if (performance.now() - lostAt < GONE_AFTER_MS) {
    showProblem(unconfirmed ? UNCONFIRMED : LOST);
  } else {
    showProblem(unconfirmed ? `${GONE} It has not confirmed your last answer.` : GONE);
  }
}

async function askStatus() {
  try {
    const status = await post("status", { reviewing: page.isReviewing });
    if (lostAt !== null && !unconfirmed) showProblem("");
    lostAt = null;
    if (!status) return;
    showStatus(status);
    if (unconfirmed) await page.act(sendAgain);
    // Never in place of a card on the screen: a key on its way down would answer the wrong one.
    else if (!page.shown && status.progress.remaining) await page.act(deal);
    // The budget, or someone else's answer, has ended the work while this page held a clip.
    else if (page.fresh && !status.progress.remaining) await page.act(deal);
  } catch (error) {
    if (state !== "closed") showLoss(error);
  }
}

// The server takes the same answer to one card only once.
async function sendAgain() {
  const { card, answer } = unconfirmed;
  if (page.shown !== card) await page.show(card);
  await page.answer(answer);
}

async function deal(isFirst = false) {
  page.fresh = take(await post("turn"));
  if (!page.shown?.given && (page.shown || page.fresh || isFirst)) await page.show(page.fresh);
  if (page.shown) showProblem("");
}

async function begin(typed) {
  name = typed;
  const joined = await post("join");
  if (joined) ({ name, answered: page.given } = joined);
  sessionStorage.name = name;
  setText("person", `${name} (change)`);
  byId("welcome").hidden = true;
  for (const id of ["desk", "person", "stop"]) byId(id).hidden = state !== "open";
  setTimeout(heartbeat);
  await deal(true);
}

async function heartbeat() {
  await askStatus();
  if (state !== "closed") setTimeout(heartbeat, HEARTBEAT_MS);
}

// Unlike a key, these two must not be dropped while the page is busy.
async function end(action) {
  try {
    const ownEnding = await post(action);
    if (ownEnding) showEnding(ownEnding, true);
  } catch (error) {
    showLoss(error);
  }
}

byId("welcome").onsubmit = (event) => {
  event.preventDefault();
  page.act(() => begin(byId("name").value.trim()));
};
for (const button of byId("known").children) button.onclick = () => page.act(() => begin(button.value));
byId("person").onclick = () => {
  sessionStorage.removeItem("name");
  name = null; // This page is not leaving.
  location.reload();
};
addEventListener("pagehide", () => {
  if (name) navigator.sendBeacon(signed("leave"), JSON.stringify({ name, page: sessionStorage.page }));
});
byId("stop").onclick = () => end("stop");
byId("finish").onclick = () => end("finish");

if (sessionStorage.name) page.act(() => begin(sessionStorage.name));
else {
  byId("welcome").hidden = false;
  byId("name").focus();
}
