// Two game characters on one model, at the same time. It needs Node 18 or later, and no packages.
//
//   boltvoice serve npc robot --slots 2
//   node examples/two_characters.mjs [URL]

const server = process.argv[2] ?? "http://127.0.0.1:8000";
const key = process.env.BOLTVOICE_API_KEY;

async function request(method, path, body) {
  const response = await fetch(`${server}/v1/conversations/${path}`, {
    method,
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    body: body && JSON.stringify(body),
  });
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function* eventsOf(response) {
  let unfinished = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (unfinished + text).split("\n");
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

// Plays one character's scene: each cue is given once the character has answered the last.
async function play({ name, agent, state, tools = {}, cues }) {
  const described = Object.entries(tools).map(([name, { run, ...tool }]) => ({ name, ...tool }));
  await request("PUT", name, { agent, state, tools: described });
  const events = eventsOf(await request("GET", `${name}/events`));
  const running = new Set();

  async function runTool({ id, name: tool, arguments: given }) {
    running.add(id);
    await request("POST", `${name}/calls/${id}/result`, { result: await tools[tool].run(given) });
  }

  async function next() {
    const cue = cues.shift();
    if (!cue) return request("DELETE", name); // That ends the events, too.
    console.log(cue.say ? `You, to ${name}: ${cue.say}` : `(${cue.happens})`);
    await request("POST", `${name}/${cue.say ? "messages" : "notices"}`, { text: cue.say ?? cue.happens });
  }

  await next();
  for await (const event of events) {
    if (event.type === "tool_started" && event.call.name in tools) {
      console.log(`[${name}: ${event.call.name}]`);
      runTool(event.call); // Not awaited: the character goes on talking meanwhile.
    } else if (event.type === "approval_needed") {
      await request("POST", `${name}/calls/${event.call.id}/approval`, { approved: true });
    } else if (event.type === "turn_finished") {
      if (event.error) throw new Error(event.error.message);
      console.log(`${name}: ${event.reply}`);
      for (const { call, status } of event.calls) if (status !== "pending") running.delete(call.id);
      if (running.size === 0) await next();
    } else if (event.type === "turn_started" && event.cause === "update") {
      running.clear();
    }
  }
}

await Promise.all([
  play({
    name: "Marta",
    agent: "npc",
    state: { weather: "a storm" },
    cues: [{ say: "An ale, please." }, { happens: "A soaked stranger bursts through the door." }],
  }),
  play({
    name: "Cog",
    agent: "robot",
    tools: {
      bar_the_door: {
        description: "Bar the inn's door.",
        background: true,
        run: () => new Promise((done) => setTimeout(done, 500, "The door is barred.")),
      },
    },
    cues: [{ say: "Bar the door!" }],
  }),
]);
