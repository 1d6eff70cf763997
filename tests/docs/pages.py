"""The README and the manual, as GitHub reads them. A new page is picked up by every test here."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.data import ROOT


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line: int
    """Of its opening fence."""
    runs: bool
    """False after a comment such as `<!-- not run: it needs a GPU -->`."""


@dataclass(frozen=True)
class Page:
    path: Path

    @cached_property
    def _tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.path.read_text(encoding="utf-8"))

    def blocks(self, *languages):
        """The fenced blocks in these languages, or all of them."""
        return [
            Block(token.info, token.content, token.map[0] + 1, not before.content.startswith("<!-- not run"))
            for before, token in zip(self._tokens, self._tokens[1:], strict=False)
            if token.type == "fence" and token.info in (languages or [token.info])
        ]

    def inline(self, *kinds):
        return [child for token in self._tokens for child in token.children or () if child.type in kinds]

    @cached_property
    def anchors(self):
        seen, anchors = Counter(), set()
        for opening, heading in zip(self._tokens, self._tokens[1:], strict=False):
            if opening.type == "heading_open":
                words = "".join(child.content for child in heading.children).lower()
                slug = re.sub(r"[^\w -]", "", words).replace(" ", "-")
                anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
                seen[slug] += 1
        return anchors


PAGES = [Page(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])]


def each_page(having=lambda page: True):
    return pytest.mark.parametrize(
        "page", list(filter(having, PAGES)), ids=lambda page: page.path.relative_to(ROOT).as_posix()
    )
