import threading

import pytest

from boltvoice.models import tokenizer


@pytest.mark.parametrize("way", ["nemotron-bolt", "shop", "named"])
async def test_a_long_word_is_tokenized_off_the_event_loop(serve, monkeypatch, way):
    http, word = (await serve()).http, way.replace("-", "") + "ж" * 6000
    threads, merge = set(), tokenizer.merge

    def watched(characters, ranks):
        if len(characters := list(characters)) > 6000:
            threads.add(threading.current_thread())
        return merge(characters, ranks)

    monkeypatch.setattr(tokenizer, "merge", watched)
    if way == "named":
        await http.put("/v1/conversations/ada")
        answer = await http.post("/v1/conversations/ada/messages", json={"text": word, "wait": True})
    else:
        body = {"model": way, "messages": [{"role": "user", "content": word}]}
        answer = await http.post("/v1/chat/completions", json=body)
    assert answer.json()["error"]["code"] == "context_length_exceeded"
    assert threads and threading.current_thread() not in threads
