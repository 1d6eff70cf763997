// The connection to the server: its key, its agents, and a socket that comes back when it drops.

const FIRST_RETRY_MS = 400;
const LONGEST_RETRY_MS = 5000;
const KEY_STORE = "boltvoice.key";

export class Link {
  #socket = null;
  #key = sessionStorage.getItem(KEY_STORE);
  #attempt = 0;
  #retryMs = FIRST_RETRY_MS;
  #on;

  /** `on` has `state(name)`, `locked(keyWasWrong)`, `unlocked()`, `ended()`, `event(event)` and `agents(cards)`, which names one. */
  constructor(on) {
    this.#on = on;
  }

  send(type, fields = {}) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify({ type, ...fields }));
  }

  unlock(key) {
    // A header cannot hold other characters, and no key does.
    if (!/^[!-~]+$/.test(key)) return this.#on.locked(true);
    sessionStorage.setItem(KEY_STORE, (this.#key = key));
    this.connect();
  }

  /** Starts afresh. A browser hides why a socket was refused, so a plain request goes first and finds out. */
  async connect() {
    const attempt = ++this.#attempt;
    this.#socket?.close();
    this.#socket = null;
    const { status, models } = await this.#listModels();
    if (attempt !== this.#attempt) return;
    if (status === 401) return this.#on.locked(this.#key !== null);
    if (status) this.#on.unlocked();
    if (!models) return this.#retry(attempt, status === 503 ? "loading" : "reconnecting");
    const url = new URL("v1/realtime", document.baseURI.replace(/^http/, "ws"));
    url.searchParams.set("model", this.#on.agents(models.filter(({ kind }) => kind === "agent")));
    const socket = (this.#socket = new WebSocket(url, this.#subprotocols()));
    socket.onopen = () => (this.#retryMs = FIRST_RETRY_MS);
    socket.onmessage = ({ data }) => attempt === this.#attempt && this.#on.event(JSON.parse(data));
    socket.onclose = ({ reason }) => {
      if (attempt !== this.#attempt) return;
      if (reason === "conversation_ended") this.#on.ended();
      else this.#retry(attempt, "reconnecting");
    };
  }

  async #listModels() {
    try {
      const headers = this.#key ? { Authorization: `Bearer ${this.#key}` } : {};
      const response = await fetch("v1/models", { headers, signal: AbortSignal.timeout(LONGEST_RETRY_MS) });
      return { status: response.status, models: response.ok ? (await response.json()).data : null };
    } catch {
      return {};
    }
  }

  #subprotocols() {
    if (!this.#key) return ["realtime"];
    const escaped = this.#key.replace(/[^\w.-]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
    return ["realtime", `openai-insecure-api-key.${escaped}`];
  }

  #retry(attempt, state) {
    this.#on.state(state);
    setTimeout(() => attempt === this.#attempt && this.connect(), this.#retryMs);
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS);
  }
}
