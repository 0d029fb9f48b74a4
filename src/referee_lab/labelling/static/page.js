// Shows cards and takes answers. Where they are kept is the business of the `keeper`.
const UNSURE = "?";
const LOOK_MS = 300; // No answer counts until its card has been on the screen this long.
const isUnsure = (card) => card.given === UNSURE;
const worded = (answer) => (answer === UNSURE ? "Can't tell" : answer);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Rewriting the same words would have a screen reader say them again.
function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function showProblem(text) {
  setText("problem", text);
  byId("problem").hidden = !text;
}

function showProgress({ answers, remaining, count, statement }) {
  Object.assign(byId("progress"), { max: answers + remaining || 1, value: answers });
  setText("count", count);
  setText("statement", statement);
}

// Resolves to the images, once all of them have loaded.
function keyframes(addresses) {
  const loaded = (src, place) =>
    new Promise((resolve, onerror) => {
      const image = element("img", { src, alt: `Keyframe ${place + 1}`, onload: () => resolve(image), onerror });
    });
  return Promise.all(addresses.map(loaded));
}

class Page {
  given = []; // The cards that were answered, oldest first.
  fresh = null; // The card that is next to be answered.
  shown = null;
  busy = false;
  #revisiting = false;
  #seenAt = Infinity; // From when an answer to the card that is shown counts.
  #draws = 0;
  #loaded = null; // Resolves once all of the clip that is shown has arrived.

  // keeper.save(card, answer) gives the next card, and whether this answer counted.
  // keeper.display(media) puts a clip on the screen. Its `loaded` may promise the rest.
  constructor(keeper) {
    this.keeper = keeper;
    const moves = { undo: this.#back, forward: this.#forward, resume: this.#resume, revisit: this.#revisit };
    for (const [id, move] of Object.entries(moves)) {
      byId(id).onclick = (event) => this.act(() => move.call(this, event));
    }
    byId("history").ontoggle = () => this.#list();
    addEventListener("keydown", (event) => this.#press(event));
  }

  // Whatever is pressed while an answer is being saved, or a clip is loading, is dropped.
  async act(action) {
    if (this.busy) return;
    this.#setBusy(true);
    try {
      await action();
    } catch (error) {
      showProblem(error.message);
    } finally {
      this.#setBusy(false);
    }
  }

  #setBusy(busy) {
    this.busy = busy;
    const unready = busy || (Boolean(this.shown) && this.#seenAt === Infinity);
    byId("desk").classList.toggle("waiting", busy);
    byId("desk").ariaBusy = unready;
    for (const button of byId("answers").children) button.ariaDisabled = unready || null;
  }

  #startLooking() {
    const draw = ++this.#draws;
    const seen = () => {
      if (draw !== this.#draws) return;
      this.#seenAt = performance.now();
      this.#setBusy(this.busy);
    };
    this.#seenAt = Infinity;
    this.#setBusy(this.busy);
    const loaded = Promise.resolve(this.shown && this.#loaded);
    loaded.then(() => requestAnimationFrame(() => setTimeout(seen, LOOK_MS)));
  }

  // A person who is asked about a clip again must not find their first answer to it.
  get answered() {
    return this.given.filter((earlier) => !earlier.item || earlier.item !== this.fresh?.item);
  }

  get isReviewing() {
    return Boolean(this.shown?.given) || byId("history").open || this.answered.some(isUnsure);
  }

  // The newest correction of a clip is its final answer, whoever made it.
  showCorrections(corrections) {
    for (const card of this.given) {
      const { answer, is_own: isOwn } = corrections[card.item] ?? {};
      if (!answer || (card.given === answer && card.overruled === !isOwn)) continue;
      const isNews = card.given !== answer || !isOwn;
      Object.assign(card, { given: answer, overruled: !isOwn });
      if (isNews && card === this.shown) this.#draw();
      else if (isNews) this.#list();
    }
  }

  showCorrectionCost(text) {
    setText("cost", text);
  }

  async show(card) {
    try {
      if (card) this.#loaded = (await this.keeper.display(card.media))?.loaded;
    } catch (error) {
      card = null;
      throw error;
    } finally {
      this.shown = card;
      this.#draw();
    }
  }

  get #place() {
    const place = this.answered.indexOf(this.shown);
    return place < 0 ? this.answered.length : place;
  }

  #resume() {
    this.#revisiting = false;
    return this.show(this.fresh);
  }

  #back() {
    if (this.#place > 0) return this.show(this.answered[this.#place - 1]);
  }

  #forward(event) {
    if (this.shown?.given) return this.show(this.answered[this.#place + 1] ?? this.fresh);
    if (this.keeper.skips) return this.#answerIfSeen(UNSURE, event);
  }

  #revisit() {
    this.#revisiting = true;
    return this.show(this.answered.find(isUnsure));
  }

  #answerIfSeen(answer, event) {
    if (this.shown && event.timeStamp >= this.#seenAt) return this.answer(answer);
  }

  async answer(answer) {
    const [card, place] = [this.shown, this.#place];
    const { next, counted } = await this.keeper.save(card, answer);
    const later = this.answered.slice(place + 1);
    if (counted) this.#remember(card, answer);
    this.fresh = next;
    const unsure = this.#revisiting && later.find((other) => isUnsure(other) && this.answered.includes(other));
    await (unsure ? this.show(unsure) : this.#resume());
  }

  #remember(card, given) {
    if (card.given) return Object.assign(card, { given, overruled: false });
    this.given = [...this.given.filter((earlier) => !card.item || earlier.item !== card.item), { ...card, given }];
  }

  #press(event) {
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || byId("desk").hidden) return;
    const [back, forward] = [() => this.#back(), () => this.#forward(event)];
    const actions = new Map([["u", back], ["backspace", back], ["arrowleft", back], ["arrowright", forward]]);
    actions.set("escape", () => this.#resume());
    for (const [key, answer] of this.#choices()) actions.set(key, () => this.#answerIfSeen(answer, event));
    const action = actions.get(event.key.toLowerCase());
    if (!action) return;
    event.preventDefault();
    this.act(action);
  }

  #choices() {
    const question = this.shown?.question;
    return question ? [...question.keys.map((key, i) => [key, question.answers[i]]), [UNSURE, UNSURE]] : [];
  }

  // Made anew for each card, so that none keeps the focus, where Enter would answer the next card too.
  #button(key, answer) {
    const button = element("button", { ariaKeyShortcuts: key }, worded(answer), " ", element("kbd", {}, key));
    button.dataset.answer = answer;
    if (this.shown.given) button.ariaPressed = this.shown.given === answer;
    button.onmousedown = (event) => event.preventDefault(); // Nor may a second click give it the focus.
    button.onclick = (event) => {
      if (event.detail <= 1) this.act(() => this.#answerIfSeen(answer, event));
    };
    return button;
  }

  #draw() {
    const card = this.shown;
    const unsure = this.answered.filter(isUnsure).length;
    const texts = {
      about: card?.about,
      step: card?.given ? "" : card?.step,
      question: card?.question.text,
      guidance: card?.question.guidance,
      said: card?.given && `${card.overruled ? "Someone else corrected this to" : "You said"}: ${worded(card.given)}. You can change that.`,
      revisit: `Revisit unsure (${unsure})`,
    };
    const visible = { words: card, media: card, idle: !card, revisit: unsure && !card?.given };
    for (const id of ["earlier", "forward", "resume"]) visible[id] = card?.given;
    for (const [id, text] of Object.entries(texts)) byId(id).textContent = text ?? "";
    for (const [id, shown] of Object.entries(visible)) byId(id).hidden = !shown;
    byId("undo").disabled = this.#place === 0;
    byId("answers").replaceChildren(...this.#choices().map((choice) => this.#button(...choice)));
    byId("history").open = false;
    byId("words").scrollTop = 0;
    if (card) scrollTo(0, 0);
    fitMedia();
    this.#startLooking();
  }

  #list() {
    const entry = (card) => {
      const onclick = () => this.act(() => this.show(card));
      const words = [element("b", {}, worded(card.given)), ` ${card.about}. ${card.question.text}`];
      return element("li", {}, element("button", { onclick }, ...words));
    };
    byId("list").replaceChildren(...(byId("history").open ? this.answered.map(entry).reverse() : []));
  }
}
