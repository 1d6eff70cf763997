// What the page keeps of one person's visit across a reload, and when it forgets them.

const STORE = "boltvoice.visit";

export class Visit {
  /** The agent's name. */
  agent = null;
  /** The agent's `reset_after`, in seconds, or null. */
  resetAfter = null;
  /** The facts that its tools have set, which a new socket must be told. */
  state = {};
  #activeAt = 0;
  #timer;
  #onIdle;

  /** The server resets too, but it knows nothing of unsent text, of a replayed history, or of time offline. */
  constructor(onIdle) {
    this.#onIdle = onIdle;
  }

  /** Something happened, so the quiet spell starts again. */
  touch(at = Date.now()) {
    this.#activeAt = at;
    clearTimeout(this.#timer);
    const left = at + this.resetAfter * 1000 - Date.now();
    if (this.resetAfter) this.#timer = setTimeout(this.#onIdle, Math.min(left, 2 ** 31 - 1));
  }

  end() {
    clearTimeout(this.#timer);
    this.state = {};
  }

  save(entries, draft) {
    const { agent, resetAfter, state } = this;
    sessionStorage.setItem(STORE, JSON.stringify({ version: 1, agent, resetAfter, state, activeAt: this.#activeAt, entries, draft }));
  }

  /** Returns the `entries` and `draft` that were saved, unless the reset has come since. */
  restore() {
    const saved = JSON.parse(sessionStorage.getItem(STORE));
    sessionStorage.removeItem(STORE);
    if (saved?.version !== 1 || (saved.resetAfter && Date.now() > saved.activeAt + saved.resetAfter * 1000)) return null;
    Object.assign(this, { agent: saved.agent, resetAfter: saved.resetAfter, state: saved.state });
    this.touch(saved.activeAt);
    return saved;
  }
}
