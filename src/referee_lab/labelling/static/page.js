// Shows cards and takes answers. Where they are kept is the business of the `keeper`.
const UNSURE = "?";
const DOUBLE_TAP_MS = 350;
const byId = (id) => document.getElementById(id);
const isUnsure = (card) => card.given === UNSURE;
const worded = (answer) => (answer === UNSURE ? "Can't tell" : answer);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showProblem(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: !text });
}

function showHeadway({ answers, remaining, count, statement }) {
  Object.assign(byId("progress"), { max: answers + remaining || 1, value: answers });
  // Rewriting the same words would have a screen reader say them again.
  if (byId("count").textContent !== count) byId("count").textContent = count;
  if (byId("statement").textContent !== statement) byId("statement").textContent = statement;
}

function keyframes(addresses) {
  return addresses.map((src, place) => element("img", { src, alt: `Keyframe ${place + 1}` }));
}

class Page {
  answered = []; // Oldest first.
  fresh = null; // The card that is next to be answered.
  shown = null;
  busy = false;
  #revisiting = false;
  #tapped = -Infinity;

  // keeper.save(card, answer) gives the next fresh card. keeper.display(media) puts a clip on the screen.
  constructor(keeper) {
    this.keeper = keeper;
    const moves = { undo: () => this.#back(), forward: () => this.#forward(), resume: () => this.#resume() };
    moves.revisit = () => this.#revisit();
    for (const [id, move] of Object.entries(moves)) byId(id).onclick = () => this.act(move);
    byId("history").ontoggle = () => this.#list();
    addEventListener("keydown", (event) => this.#press(event));
  }

  // Whatever is pressed while an answer is being saved, or a clip is loading, is dropped.
  async act(action) {
    if (this.busy) return;
    byId("desk").ariaBusy = this.busy = true;
    try {
      await action();
    } catch (error) {
      showProblem(error.message);
    } finally {
      byId("desk").ariaBusy = this.busy = false;
    }
  }

  async show(card) {
    try {
      if (card) await this.keeper.display(card.media);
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

  #forward() {
    if (this.shown?.given) return this.show(this.answered[this.#place + 1] ?? this.fresh);
    if (this.keeper.skips) return this.#answer(UNSURE);
  }

  #revisit() {
    this.#revisiting = true;
    return this.show(this.answered.find(isUnsure));
  }

  async #answer(answer) {
    const card = this.shown;
    if (!card) return;
    const place = this.#place;
    this.fresh = await this.keeper.save(card, answer);
    this.answered[place] = { ...card, given: answer };
    const unsure = this.#revisiting && this.answered.slice(place + 1).find(isUnsure);
    await (unsure ? this.show(unsure) : this.#resume());
  }

  #press(event) {
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || byId("desk").hidden) return;
    const [back, forward] = [() => this.#back(), () => this.#forward()];
    const actions = new Map([["u", back], ["backspace", back], ["arrowleft", back], ["arrowright", forward]]);
    actions.set("escape", () => this.#resume());
    for (const [key, answer] of this.#choices()) actions.set(key, () => this.#answer(answer));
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
    const rest = this.#tapped + DOUBLE_TAP_MS - performance.now();
    if (rest > 0) {
      button.ariaDisabled = true;
      setTimeout(() => (button.ariaDisabled = null), rest);
    }
    button.onmousedown = (event) => event.preventDefault(); // Nor may a second click give it the focus.
    button.onclick = (event) => {
      if (event.detail > 1 || button.ariaDisabled) return;
      this.#tapped = performance.now();
      this.act(() => this.#answer(answer));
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
      said: card?.given && `You said: ${worded(card.given)}. Another answer replaces that.`,
      revisit: `Revisit unsure (${unsure})`,
    };
    const visible = { card, idle: !card, earlier: card?.given, forward: card?.given, revisit: unsure };
    for (const [id, text] of Object.entries(texts)) byId(id).textContent = text ?? "";
    for (const [id, shown] of Object.entries(visible)) byId(id).hidden = !shown;
    byId("undo").disabled = this.#place === 0;
    byId("answers").replaceChildren(...this.#choices().map((choice) => this.#button(...choice)));
    byId("history").open = false;
    if (card) scrollTo(0, 0);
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
