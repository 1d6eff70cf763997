// Joins the controls, the microphone, the speaker and the transcript to the server's events.

import { asTitle } from "./elements.js";
import { Link } from "./link.js";
import { explain, openMicrophone } from "./microphone.js";
import { decode, encode, loudness } from "./pcm.js";
import { Speaker } from "./speaker.js";
import { Transcript } from "./transcript.js";

const STATUS_TEXT = {
  connecting: ["Connecting…", ""],
  loading: ["Getting ready…", "The model is still loading."],
  reconnecting: ["Reconnecting…", "The server cannot be reached. The conversation is kept."],
  ready: ["Press to talk", "The microphone is off."],
  listening: ["Listening", "Just speak. Press again to turn the microphone off."],
  hearing: ["Go on…", ""],
  thinking: ["One moment…", ""],
  speaking: ["Speaking", "Interrupt whenever you like."],
};
// Both mean only that the server got there first.
const HARMLESS = ["response_cancel_not_active", "conversation_already_has_active_response"];

const $ = (id) => document.getElementById(id);
const now = { offline: "connecting", hearing: false, responding: false, closeMicrophone: null, inputLevel: 0 };
const speaker = new Speaker(render);
const transcript = new Transcript($("log"), $("tasks"), (call_id, approved) => {
  link.send("boltvoice.approve", { call_id, approved });
  $("log").focus();
});
const link = new Link({
  agents: chooseAgent,
  state: goOffline,
  locked(keyWasWrong) {
    $("wrong-key").hidden = !keyWasWrong;
    $("unlock").returnValue = "";
    if (!$("unlock").open) $("unlock").showModal();
    $("key").select();
  },
  unlocked: () => $("unlock").close("unlocked"),
  event(event) {
    handlers[event.type]?.(event);
    render();
  },
});

const handlers = {
  "session.created"() {
    link.send("session.update", { session: { type: "realtime", include: ["boltvoice.events"] } });
    for (const item of transcript.items()) link.send("conversation.item.create", { item });
    now.offline = null;
  },
  "input_audio_buffer.speech_started"() {
    now.hearing = true;
    silence();
  },
  "input_audio_buffer.speech_stopped"() {
    now.hearing = false;
    transcript.hearing(null);
  },
  "boltvoice.transcript": ({ text }) => transcript.hearing(text),
  "conversation.item.input_audio_transcription.completed": (event) =>
    transcript.message(event.item_id, "user", event.transcript),
  "response.created": () => (now.responding = true),
  "response.output_audio_transcript.delta": ({ item_id, delta }) => transcript.extend(item_id, delta),
  "response.output_audio.delta": ({ item_id, delta }) => speaker.play(item_id, decode(delta)),
  "response.done"({ response }) {
    now.responding = false;
    if (response.status === "failed") notify(response.status_details.error.message);
    for (const item of response.output) {
      if (item.type === "message") showReply(item, response.status === "cancelled");
    }
    declineCalls(response.output.filter(({ type }) => type === "function_call"));
  },
  "conversation.item.truncated": ({ item_id }) => link.send("conversation.item.retrieve", { item_id }),
  "conversation.item.retrieved": ({ item }) => showReply(item, true),
  "boltvoice.call": (call) => transcript.call(call),
  "boltvoice.timeline": (timeline) => transcript.timeline(timeline),
  "boltvoice.speech_failed": ({ error }) => notify(error.message),
  "boltvoice.reset": () => transcript.clear(),
  error: ({ error }) => HARMLESS.includes(error.code) || notify(error.message),
};

function render() {
  const idle = now.closeMicrophone ? "listening" : "ready";
  const busy = speaker.playing ? "speaking" : now.responding && "thinking";
  const state = now.offline || (now.hearing && "hearing") || busy || idle;
  $("talk").style.setProperty("--level", speaker.playing ? speaker.level : now.inputLevel);
  $("talk").ariaPressed = Boolean(now.closeMicrophone);
  $("stop").disabled = !busy;
  $("send").disabled = Boolean(now.offline);
  if (document.body.dataset.state !== state) {
    document.body.dataset.state = state;
    [$("status").textContent, $("hint").textContent] = STATUS_TEXT[state];
  }
}

function notify(text) {
  $("notice").hidden = !text;
  $("notice").firstElementChild.textContent = text;
}

function showReply(item, cut) {
  transcript.message(item.id, "assistant", item.content[0].transcript, { cut });
}

/** An agent may have tools that its own application runs. The model is better told so than left waiting. */
function declineCalls(calls) {
  for (const { call_id } of calls) {
    const output = JSON.stringify({ error: "This cannot be done from the web page." });
    link.send("conversation.item.create", { item: { type: "function_call_output", call_id, output } });
  }
  if (calls.length && !now.hearing) link.send("response.create");
}

/** The agent is to remember only what was heard. */
function silence() {
  for (const [item_id, audio_end_ms] of speaker.stop()) {
    link.send("conversation.item.truncate", { item_id, content_index: 0, audio_end_ms });
  }
}

function interrupt() {
  link.send("response.cancel");
  silence();
  render();
}

function goOffline(state) {
  Object.assign(now, { offline: state, hearing: false, responding: false });
  speaker.stop();
  transcript.disconnected();
  render();
}

function chooseAgent(names) {
  const wanted = new URLSearchParams(location.search).get("agent");
  const chosen = names.includes(wanted) ? wanted : names[0];
  $("agent").replaceChildren(...names.map((name) => new Option(asTitle(name), name, false, name === chosen)));
  $("agent").hidden = names.length < 2;
  document.title = $("title").textContent = asTitle(chosen);
  return chosen;
}

function onMicrophoneBlock(samples) {
  now.inputLevel = loudness(samples);
  if (!now.offline) link.send("input_audio_buffer.append", { audio: encode(samples) });
  render();
}

function closeMicrophone() {
  now.closeMicrophone();
  Object.assign(now, { closeMicrophone: null, inputLevel: 0 });
  render();
}

let openingMicrophone = false;
$("talk").onclick = async () => {
  if (now.closeMicrophone) return closeMicrophone();
  if (openingMicrophone) return;
  openingMicrophone = true;
  notify("");
  try {
    now.closeMicrophone = await openMicrophone(onMicrophoneBlock, () => {
      closeMicrophone();
      notify("The microphone was disconnected. Press the button to try again.");
    });
  } catch (error) {
    notify(explain(error));
  }
  openingMicrophone = false;
  render();
};

let typed = 0;
$("compose").onsubmit = (event) => {
  event.preventDefault();
  const text = $("text").value.trim().toWellFormed();
  if (!text || now.offline) return;
  $("text").value = "";
  notify("");
  interrupt();
  transcript.message(`typed_${++typed}`, "user", text);
  link.send("conversation.item.create", { item: { type: "message", role: "user", content: [{ type: "input_text", text }] } });
  link.send("response.create");
};

$("agent").onchange = () => {
  history.replaceState(null, "", `?${new URLSearchParams({ agent: $("agent").value })}`);
  goOffline("connecting");
  transcript.clear();
  link.connect();
};

$("reset").onclick = () => {
  speaker.stop();
  transcript.clear();
  notify("");
  link.send("boltvoice.reset");
};

$("sound").onclick = () => {
  const muted = $("sound").ariaPressed === "true";
  speaker.muted = muted;
  $("sound").ariaPressed = !muted;
};

$("unlock").onsubmit = (event) => {
  event.preventDefault();
  link.unlock($("key").value.trim());
};
// Nothing works without the key, so a dialog that was dismissed comes back.
$("unlock").onclose = () => $("unlock").returnValue || link.connect();

$("stop").onclick = () => {
  interrupt();
  $("talk").focus();
};
$("notice").lastElementChild.onclick = () => notify("");
addEventListener("keydown", ({ key }) => key === "Escape" && interrupt());
for (const gesture of ["click", "keydown"]) addEventListener(gesture, () => speaker.wake());

link.connect();
