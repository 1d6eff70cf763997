import { asText, asTitle, callLine, element, fillCallLine, taskRow, timelineFigure } from "./elements.js";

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

  get isEmpty() {
    return this.#entries.size === 0;
  }

  get hasUnfinishedCalls() {
    return [...this.#entries.values()].some(({ call }) => UNFINISHED.includes(call?.status));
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

  message(id, role, text, { cut = false, open = false } = {}) {
    this.#following(() => {
      const entry = this.#entry(id, () => element("p", `message ${role}`));
      Object.assign(entry, { role, text, cut, open });
      entry.node.textContent = text.trim();
      entry.node.dir = "auto";
      entry.node.hidden = !text.trim();
      entry.node.classList.toggle("cut", cut);
    }, role === "user");
  }

  extend(id, text) {
    this.message(id, "assistant", (this.#entries.get(id)?.text ?? "") + text, { open: true });
  }

  /** A line from the page itself. The agent is never told it. */
  note(note, id = `note_${Date.now()}`) {
    this.#following(() => (this.#entry(id, () => element("p", "note", note)).note = note));
  }

  timeline(event) {
    this.#following(() => this.#entry(event.event_id, () => timelineFigure(event)));
  }

  call(call) {
    this.#following(() => {
      const entry = this.#entry(call.call_id, callLine);
      entry.call = call;
      fillCallLine(entry.node, call);
      entry.row?.remove();
      // An ordinary call is "running" for a moment only. It is a task once the agent has stopped waiting.
      entry.isTask = UNFINISHED.includes(call.status) && (entry.isTask || call.status !== "running");
      if (entry.isTask) entry.row = this.#tasks.appendChild(taskRow(call, (id, approved) => {
        entry.approved = approved;
        this.#onAnswer(id, approved);
      }));
    });
  }

  /** The server cancels a socket's calls and its reply when it closes. `unanswered` words may have been a yes. */
  disconnected(unanswered) {
    this.hearing(null);
    const losses = unanswered ? ["The answer was cut short, so please ask again."] : [];
    for (const [id, { call, approved, open, text }] of this.#entries) {
      if (open) this.message(id, "assistant", text, { cut: true });
      if (!UNFINISHED.includes(call?.status)) continue;
      const neverRan = call.status === "held" && !approved && !unanswered;
      const outcome = neverRan ? "was not done" : "may or may not have been done";
      this.call({ ...call, status: neverRan ? "dropped" : "lost", result: `The connection dropped. It ${outcome}.` });
      losses.unshift(`“${asTitle(call.name)}” ${outcome}.`);
    }
    if (losses.length) this.note(["The connection dropped.", ...losses].join(" "));
  }

  /** The latest of it, as plain data for `restore`. */
  saved() {
    return [...this.#entries]
      .map(([id, { role, text, cut, call, note }]) => ({ id, role, text, cut, call, note }))
      .filter(({ text, call, note }) => text || call || note)
      .slice(-MOST_REPLAYED);
  }

  restore(entries) {
    for (const { id, role, text, cut, call, note } of entries) {
      if (call) this.call(call);
      else if (note) this.note(note, id);
      else this.message(id, role, text, { cut });
    }
  }

  /** The latest of it, as the protocol's items. */
  items() {
    return this.saved().flatMap(({ role, text, call }) => {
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
