import shutil
from dataclasses import replace

import pytest
from playwright.async_api import async_playwright

from boltvoice.evals.records import Answer
from boltvoice.evals.report.data import report_of
from boltvoice.evals.report.page import as_html
from boltvoice.evals.report.plot import LatencyAxis
from boltvoice.evals.runner import Run
from boltvoice.evals.suite import Outcome
from tests.evals.samples import case, evaluation, record

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
MARKUP = '</dd><img src=x onerror="document.title=1"><b>{{ 7 * 7 }}</b>'


def page_of(records, note=None):
    can_think = {each.model: each.thinking for each in records}
    return as_html(report_of(Run(evaluation([case("a")], []), [], can_think, None, records), note))


def answered(name, score, model, wait, text="Fine."):
    transcript = {"role": "user", "content": "Hello"}, {"role": "assistant", "content": text}
    replies = (Answer(text, "", (), (), False, 0, 9, 3, wait),)
    return record(name, score, model=model, replies=replies, transcript=transcript)


@pytest.fixture(scope="module")
async def tab():
    if CHROMIUM is None:
        pytest.skip("no Chromium on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        yield await (await browser.new_context(offline=True)).new_page()
        await browser.close()


async def test_whatever_a_model_or_a_file_says_stays_text(tab):
    call = {"function": {"name": MARKUP, "arguments": MARKUP}}
    failed = record(
        MARKUP,
        model=MARKUP,
        category=MARKUP,
        outcomes=(Outcome(0, MARKUP, {MARKUP: 1}),),
        replies=(Answer(MARKUP, MARKUP, (), (MARKUP,), True, 0, 1, 1, 5),),
        transcript=(
            {"role": "user", "content": [{"type": "text", "text": MARKUP}]},
            {"role": "assistant", "content": None, "reasoning_content": MARKUP, "tool_calls": [call]},
            {"role": "assistant", "content": MARKUP},
        ),
        tools=(MARKUP,),
    )
    await tab.set_content(page_of([failed, replace(failed, case="b", outcomes=(), error=MARKUP)], MARKUP))
    assert await tab.locator("img, b, script, link, [src], [href]:not([href^='#'])").count() == 0
    await tab.locator(".failures > summary").click()
    await tab.locator(".trial > summary").first.click()
    assert await tab.locator("dd.user").first.inner_text() == MARKUP
    assert MARKUP in await tab.get_by_role("alert").inner_text()


async def test_the_better_and_slower_model_is_plotted_higher_and_to_the_right(tab):
    slow = [answered(str(at), 1, "slow", 4000) for at in range(12)]
    quick = [answered(str(at), at < 2, "quick", 200, "word " * 5000) for at in range(12)]
    await tab.set_content(page_of(slow + quick))
    first, second = [await mark.bounding_box() for mark in await tab.locator("svg circle").all()]
    assert first["x"] > second["x"] and first["y"] < second["y"]
    assert await tab.locator("#differences .verdict").inner_text() == "worse"
    assert "none" in await tab.locator("#scores tbody tr").first.inner_text()
    assert await tab.locator(".trial").count() == 10
    assert "characters left out" in await tab.locator("dd.assistant").first.text_content()

    await tab.set_viewport_size({"width": 390, "height": 800})
    assert await tab.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize("model", ["small", "nvidia/NVIDIA-Nemotron-3.5-Bolt-E4B-BF16"])
async def test_every_score_is_in_view_on_a_phone(tab, model):
    await tab.set_viewport_size({"width": 375, "height": 800})
    await tab.set_content(page_of([answered("a", 1, model, 200), answered("a", 0, "tiny", 100)]))
    scores = await tab.locator("td.score").all()
    assert len(scores) >= 4
    for score in scores:
        box = await score.bounding_box()
        assert box["x"] + box["width"] <= 375 - 16


def test_a_run_of_nothing_but_errors_still_has_a_page():
    assert "1 trial ended in an error" in page_of([record("a", error="No.")])


@pytest.mark.parametrize("waits", [[], [0], [700], [40, 45], [3, 600_000]])
def test_every_wait_is_on_an_axis_that_has_ticks(waits):
    axis = LatencyAxis.around(waits)
    assert axis.ticks and all(0 < axis.at(wait) < 100 for wait in waits)
