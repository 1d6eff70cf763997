"""What the tests of the server say to it, and how they wait."""

import asyncio
import json

import openai

WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "The weather in a city.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}
ENDLESS = "and on " * 1500
"""A scripted reply that lasts until a test stops it."""


def openai_client(server, api_key="unused"):
    return openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=api_key, max_retries=0)


def said(text, role="user"):
    return {"role": role, "content": text}


def chat(text="Hello", **more):
    return {"model": "nemotron-bolt", "messages": [said(text)], **more}


async def eventually(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


async def server_events(response):
    """Each event of a stream, with its id added."""
    number = None
    async for line in response.aiter_lines():
        if line.startswith("id: "):
            number = int(line[4:])
        elif line.startswith("data: {"):
            yield json.loads(line[6:]) | {"event_id": number}


async def through(events, kind):
    """The events up to and including the first of this type."""
    seen = []
    async with asyncio.timeout(30):
        async for event in events:
            seen.append(event)
            if event["type"] == kind:
                return seen
    raise AssertionError(f"no {kind} among {seen}")
