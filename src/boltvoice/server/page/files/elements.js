// The pieces of the conversation. Strings become text nodes here, and nowhere is one read as HTML.

const STATUSES = {
  running: "working",
  pending: "working",
  held: "needs approval",
  ok: "done",
  error: "failed",
  timeout: "timed out",
  cancelled: "cancelled",
  denied: "declined",
  invalid: "not run",
  repeated: "not repeated",
  lost: "connection lost",
  dropped: "not done",
};

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** "check_stock" as "Check stock". */
export function asTitle(name) {
  const words = name.replace(/[_-]+/g, " ").trim();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

export function callLine() {
  return element("details", "call", element("summary"), element("pre"));
}

/** The summary itself stays, since it may have the keyboard's focus. */
export function fillCallLine({ children: [summary, details] }, call) {
  const badge = element("span", `badge ${call.status}`, STATUSES[call.status] ?? call.status);
  const outcome = call.result === null ? "" : `\n→ ${asText(call.result)}`;
  summary.replaceChildren(...callWords(call), " ", badge);
  details.textContent = `${call.name}(${asText(call.arguments)})${outcome}`;
}

export function taskRow(call, onAnswer) {
  const asksUser = call.status === "held" && call.approver !== "application";
  const stage = call.status !== "held" ? "In progress" : asksUser ? "Go ahead?" : "Waiting for staff to approve";
  const row = element("li", "", element("p", "", ...callWords(call), element("small", "", stage)));
  if (asksUser) {
    const [yes, no] = [element("button", "", "Approve"), element("button", "plain", "Decline")];
    yes.onclick = no.onclick = ({ target, detail: clicks }) => {
      if (clicks > 1) return; // The rest of a double click may land on the next call's button.
      yes.disabled = no.disabled = true;
      onAnswer(call.call_id, target === yes);
    };
    row.append(yes, no);
  }
  return row;
}

/** The stages overlap, so each is given the time by which it outlasted those before it. */
export function timelineFigure(times) {
  const ends = { hear: times.transcript_ms, think: times.first_token_ms, pause: times.turn_final_ms, answer: times.first_sound_ms };
  const bar = element("div", "bar");
  const caption = element("figcaption", "", element("b", "", `${(times.first_sound_ms / 1000).toFixed(2)} s wait`));
  let reached = 0;
  for (const [stage, end] of Object.entries(ends)) {
    const length = Math.round(end - reached);
    if (length < 1) continue;
    reached = end;
    bar.appendChild(element("span", stage)).style.flexGrow = length;
    caption.append(element("span", stage, `${stage} ${length} ms`));
  }
  return element("figure", "timeline", bar, caption);
}

function callWords(call) {
  const values = Object.values(call.arguments).map(asText).join(", ");
  return [element("b", "", asTitle(call.name)), values && ` · ${values.length > 160 ? `${values.slice(0, 160)}…` : values}`];
}
