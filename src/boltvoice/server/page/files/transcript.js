import { asText, callParts, element, taskRow, timelineFigure } from "./elements.js";

const UNFINISHED = ["running", "pending", "held"];
const MOST_ENTRIES = 300;
const MOST_REPLAYED = 40;
const NEAR_THE_END_PX = 80;

/** What has been said and done, as it is shown and as a new socket must be told it. */
export class Transcript {
  #entries = new Map();
  #draft = element("p", "message user draft");
  #log;
  #tasks;
  #onAnswer;

  constructor(log, tasks, onAnswer) {
    this.#log = log;
    this.#tasks = tasks;
    this.#onAnswer = onAnswer;
    this.#draft.ariaHidden = "true";
  }

  clear() {
    this.#entries.clear();
    this.#log.replaceChildren();
    this.#tasks.replaceChildren();
  }

  /** The words that the user is still saying, or null. */
  hearing(text) {
    if (text === null) return this.#draft.remove();
    this.#draft.textContent = text;
    this.#following(() => this.#log.append(this.#draft));
  }

  message(id, role, text, { cut = false } = {}) {
    this.#following(() => {
      const entry = this.#entry(id, () => element("p", `message ${role}`));
      Object.assign(entry, { role, text });
      entry.node.textContent = text.trim();
      entry.node.dir = "auto";
      entry.node.hidden = !text.trim();
      entry.node.classList.toggle("cut", cut);
    }, role === "user");
  }

  extend(id, text) {
    this.message(id, "assistant", (this.#entries.get(id)?.text ?? "") + text);
  }

  timeline(event) {
    this.#following(() => this.#entry(event.event_id, () => timelineFigure(event)));
  }

  call(call) {
    this.#following(() => {
      const entry = this.#entry(call.call_id, () => element("details", "call"));
      entry.call = call;
      entry.node.replaceChildren(...callParts(call));
      entry.row?.remove();
      // An ordinary call is "running" for a moment only. It is a task once the agent has stopped waiting.
      entry.isTask = UNFINISHED.includes(call.status) && (entry.isTask || call.status !== "running");
      if (entry.isTask) entry.row = this.#tasks.appendChild(taskRow(call, this.#onAnswer));
    });
  }

  /** The server cancels a socket's calls when it closes. */
  disconnected() {
    this.hearing(null);
    for (const { call } of this.#entries.values()) {
      if (UNFINISHED.includes(call?.status)) {
        this.call({ ...call, status: "lost", result: "The connection dropped. It may or may not have been done." });
      }
    }
  }

  /** The latest of it, as the protocol's items. */
  items() {
    return [...this.#entries.values()].slice(-MOST_REPLAYED).flatMap(({ role, text, call }) => {
      if (text) {
        return [{ type: "message", role, content: [{ type: role === "user" ? "input_text" : "output_text", text }] }];
      }
      if (!call) return [];
      const { call_id, name } = call;
      return [
        { type: "function_call", call_id, name, arguments: JSON.stringify(call.arguments) },
        { type: "function_call_output", call_id, output: asText(call.result) },
      ];
    });
  }

  #entry(id, make) {
    if (!this.#entries.has(id)) {
      this.#entries.set(id, { node: this.#log.appendChild(make()) });
      if (this.#entries.size > MOST_ENTRIES) {
        const [[oldest, { node }]] = this.#entries;
        node.remove();
        this.#entries.delete(oldest);
      }
    }
    return this.#entries.get(id);
  }

  /** Keeps the newest in view, unless the reader has scrolled back. */
  #following(change, always = false) {
    const log = this.#log;
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_THE_END_PX;
    change();
    if (atEnd || always) log.scrollTop = log.scrollHeight;
  }
}
