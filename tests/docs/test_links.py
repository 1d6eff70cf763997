from urllib.parse import unquote, urlsplit

from tests.data import ROOT
from tests.docs.pages import PAGES, Page, each_page


def local_links(page):
    for token in page.inline("link_open", "image"):
        link = urlsplit(token.attrs.get("href") or token.attrs["src"])
        if not link.scheme:
            target = (page.path.parent / unquote(link.path)).resolve() if link.path else page.path
            yield target, unquote(link.fragment)


@each_page()
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in local_links(page)
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in Page(target).anchors)
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in local_links(Page(ROOT / "README.md"))}
    assert not [page.path.name for page in PAGES if page.path.parent != ROOT and page.path not in linked]
