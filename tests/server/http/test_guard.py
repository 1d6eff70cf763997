import re

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from boltvoice.errors import InputError
from boltvoice.server.http.guard import Access
from tests.server.clients import chat

KEY = "a-long-secret"
BEARER = {"Authorization": f"Bearer {KEY}"}


async def handshake(server, **options):
    try:
        async with connect(f"{server.ws_url}/v1/realtime", proxy=None, **options):
            return 101
    except InvalidStatus as refused:
        return refused.response.status_code


async def test_every_route_but_health_and_the_page_needs_the_key(serve):
    http = (await serve(api_key=KEY)).http
    paths = (await http.get("/openapi.json", headers=BEARER)).json()["paths"]
    routes = [(method, re.sub(r"\{\w+\}", "x", path)) for path in paths for method in paths[path]]
    for method, path in [*routes, ("get", "/openapi.json"), ("get", "/unknown")]:
        for headers in ({}, {"Authorization": f"Bearer {KEY}x"}, {"Authorization": "Bearer é".encode()}):
            response = await http.request(method, path, headers=headers)
            assert response.status_code == (200 if path == "/health" else 401), path
            assert KEY not in response.text
    assert (await http.get("/")).status_code == 200
    assert (await http.get("/page/%2e%2e/metrics")).status_code == 404
    assert (await http.post("/v1/chat/completions", json=chat(), headers=BEARER)).status_code == 200


async def test_a_socket_takes_the_key_as_a_header_or_a_subprotocol(serve):
    server = await serve(api_key=KEY)
    assert await handshake(server) == 401
    assert await handshake(server, subprotocols=["realtime", "openai-insecure-api-key.wrong"]) == 401
    assert await handshake(server, subprotocols=["realtime", f"openai-insecure-api-key.{KEY}"]) == 101
    assert await handshake(server, additional_headers=BEARER) == 101


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("[::1]:1", 200),
        ("rebound.example", 403),
        ("localhost.example", 403),
        ("[", 403),
    ],
)
async def test_without_a_key_only_loopback_names_are_answered(serve, host, status):
    assert (await (await serve()).http.get("/v1/models", headers={"Host": host})).status_code == status


async def test_another_sites_page_cannot_drive_an_agent(serve, scripted):
    server = await serve()
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        response = await server.http.post("/v1/chat/completions", json=chat(), headers={"Origin": origin})
        assert response.status_code == 403
        assert await handshake(server, origin=origin) == 403
    assert scripted.requests == []
    assert (await server.http.get("/v1/models", headers={"Origin": server.url})).status_code == 200


async def test_an_allowed_site_passes_the_browsers_preflight(serve):
    site = "https://game.example"
    http = (await serve(api_key=KEY, origins=(site,))).http
    asking = {"Origin": site, "Access-Control-Request-Method": "PUT"}
    assert (await http.options("/v1/conversations/a", headers=asking)).status_code == 200
    response = await http.put("/v1/conversations/a", headers={"Origin": site} | BEARER)
    assert (response.status_code, response.headers["Access-Control-Allow-Origin"]) == (201, site)
    assert (await http.put("/v1/conversations/a", headers={"Origin": site})).status_code == 401


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "shop.example"])
def test_any_address_but_loopback_needs_a_key(host):
    Access(KEY).check_address(host)
    with pytest.raises(InputError, match="--api-key"):
        Access().check_address(host)


@pytest.mark.parametrize("options", [{"api_key": ""}, {"api_key": "a b"}, {"origins": ("*",)}])
def test_a_key_or_origin_that_would_protect_nothing_is_refused(options):
    with pytest.raises(InputError):
        Access(**options)


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/audio/speech"])
@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff\xfe",
        b'{"messages": [{"role": "user", "content": "\\ud800"}], "input": "\\ud800"}',
        b'{"messages": [{"role": "user", "content": "Hi"}], "input": "Hi", "x": NaN}',
        b'{"messages": [{"role": "user", "content": "Hi"}], "input": "Hi", "x": %s}'
        % (b"[" * 64 + b"]" * 64),
        b"[" * 1_000_000,
    ],
    ids=lambda body: str(len(body)),
)
async def test_malformed_json_is_a_400_and_the_next_request_works(serve, path, body):
    http = (await serve()).http
    response = await http.post(path, content=body)
    assert response.status_code == 400 and response.json()["error"]["message"]
    assert (await http.post("/v1/chat/completions", json=chat())).status_code == 200


async def test_json_is_read_with_a_bom_and_the_wrong_content_type(serve):
    body = '\ufeff{"messages": [{"role": "user", "content": "Hi"}]}'.encode()
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (await (await serve()).http.post("/v1/chat/completions", content=body, headers=form)).is_success


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/audio/transcriptions"])
async def test_an_oversize_body_is_a_413_with_or_without_a_length(serve, monkeypatch, path):
    monkeypatch.setenv("BOLTVOICE_MAX_REQUEST_BYTES", "10000")
    http = (await serve()).http
    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + b"x" * 20_000

    async def chunked():
        yield body

    for content in (body, chunked()):
        response = await http.post(
            path, content=content, headers={"Content-Type": "multipart/form-data; boundary=b"}
        )
        assert (response.status_code, response.json()["error"]["code"]) == (413, "request_too_large")
    assert (await http.post("/v1/chat/completions", json=chat())).status_code == 200
