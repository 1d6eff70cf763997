"""Draws the README's chart from reports of `voice_latency.py`. Each part is taken from the first that has it.

python benchmarks/latency/chart.py OUT.json... > docs/images/latency.svg
"""

import json
import sys
from collections import ChainMap
from pathlib import Path

STAGES = [
    ("transcript_ms", "to the transcript", "#3b82c4"),
    ("first_token_ms", "to the first token or call", "#e0a030"),
    ("wait_ms", "to the first sound", "#3a9d6e"),
]
SIDES = {"boltvoice": "boltvoice", "pipecat": "Pipecat"}
LEFT, WIDTH = 196, 460


def text(x, y, words, extra=""):
    return f'<text x="{x:.0f}" y="{y}" {extra}>{words}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def chart(report):
    groups = {"Plain": report, "With a tool": report["tool_call"]}
    scale = WIDTH / max(group[side]["p50_ms"] for group in groups.values() for side in SIDES)
    title = f"Median silence before the reply (SmolLM2 1.7B, Whisper base, {report['cores']} CPU cores)"
    parts = ['<rect width="760" height="236" rx="8" fill="#fff"/>', text(16, 28, title, 'font-weight="600"')]
    for top, (kind, group) in zip((48, 126), groups.items(), strict=True):
        parts.append(text(16, top + 19, kind, 'font-weight="600"'))
        for y, (side, name) in zip((top, top + 33), SIDES.items(), strict=True):
            parts.append(text(116, y + 19, name))
            start = 0
            for stage, _, colour in STAGES:
                end = group[side]["stages"][stage] * scale
                parts.append(box(LEFT + start, y, end - start, 28, colour))
                start = end
            parts.append(
                text(LEFT + start + 8, y + 19, f"{group[side]['p50_ms']:,.0f} ms", 'font-weight="600"')
            )
    for x, (_, label, colour) in zip((116, 290, 520), STAGES, strict=True):
        parts += [box(x, 206, 12, 12, colour), text(x + 18, 217, label)]
    style = 'font-family="system-ui, sans-serif" font-size="14" fill="#222"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 236" {style}>', *parts, "</svg>"]
    )


if __name__ == "__main__":
    print(chart(ChainMap(*(json.loads(Path(name).read_bytes()) for name in sys.argv[1:]))))
