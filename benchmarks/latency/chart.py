"""Draws the README's chart from the report of `voice_latency.py`.

python benchmarks/latency/chart.py OUT.json > docs/images/latency.svg
"""

import json
import sys
from pathlib import Path

STAGES = [
    ("transcript_ms", "to the transcript", "#3b82c4"),
    ("first_token_ms", "to the first token", "#e0a030"),
    ("wait_ms", "to the first sound", "#3a9d6e"),
]
LEFT, WIDTH = 104, 540


def text(x, y, words, extra=""):
    return f'<text x="{x:.0f}" y="{y}" {extra}>{words}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def chart(report):
    scale = WIDTH / max(report[side]["p50_ms"] for side in ("boltvoice", "pipecat"))
    title = f"Median silence before the reply (SmolLM2 1.7B, Whisper base, {report['cores']} CPU cores)"
    parts = ['<rect width="760" height="176" rx="8" fill="#fff"/>', text(16, 28, title, 'font-weight="600"')]
    for y, side, name in ((48, "boltvoice", "boltvoice"), (92, "pipecat", "Pipecat")):
        parts.append(text(16, y + 21, name))
        start = 0
        for stage, _, colour in STAGES:
            end = report[side]["stages"][stage] * scale
            parts.append(box(LEFT + start, y, end - start, 32, colour))
            start = end
        parts.append(text(LEFT + start + 8, y + 21, f"{report[side]['p50_ms']:,.0f} ms", 'font-weight="600"'))
    for index, (_, label, colour) in enumerate(STAGES):
        x = LEFT + 180 * index
        parts += [box(x, 144, 12, 12, colour), text(x + 18, 155, label)]
    style = 'font-family="system-ui, sans-serif" font-size="14" fill="#222"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 176" {style}>', *parts, "</svg>"]
    )


if __name__ == "__main__":
    print(chart(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))))
