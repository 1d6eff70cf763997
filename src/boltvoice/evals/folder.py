"""The folder of a run: its trials as they end, and then its results and its report."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from boltvoice.errors import InputError
from boltvoice.evals.plan import digest
from boltvoice.evals.records import Store
from boltvoice.evals.report.data import Report, as_json
from boltvoice.evals.report.page import as_html
from boltvoice.evals.runner import Evaluation
from boltvoice.models.files import building, output_folder
from boltvoice.settings import cache_dir
from boltvoice.textfiles import read_text

_OUR_WORDS = {
    "trials.jsonl": '{"version": ',
    "results.json": '"can_think": ',
    "report.html": "boltvoice eval</title>",
}


@dataclass(frozen=True, slots=True)
class Folder:
    path: Path
    keeps_trials: bool
    """A folder that the user named goes on holding finished trials, for later runs to add to.

    Ours holds them only until a run is whole. Otherwise the same command would never notice that a server's
    model, or a tool's code, had changed.
    """

    @property
    def trials(self) -> Path:
        return self.path / "trials.jsonl"

    @property
    def page(self) -> Path:
        return self.path / "report.html"

    @contextmanager
    def store(self, *, resume: bool) -> Iterator[Store]:
        """Open the stored trials. A second run in the folder waits, and can then reuse them."""
        with output_folder(self.path, wait=True):
            for name, words in _OUR_WORDS.items():
                path = self.path / name
                if path.exists() and (text := read_text(path)) and words not in text:
                    raise InputError(
                        f"{path} was not written by boltvoice eval. Move it, or give another --out."
                    )
            yield Store(self.trials, resume=resume)

    def write(self, report: Report) -> None:
        results = json.dumps(as_json(report, trials=True), ensure_ascii=False, indent=1)
        for path, text in ((self.path / "results.json", results), (self.page, as_html(report))):
            with building(path) as temporary:
                temporary.write_text(f"{text}\n", encoding="utf-8", errors="replace")
        if not self.keeps_trials and not report.errors:
            self.trials.unlink(missing_ok=True)


def folder_for(evaluation: Evaluation, out: Path | None) -> Folder:
    if out:
        return Folder(out.expanduser(), keeps_trials=True)
    suites = [sample.suite.name for sample in evaluation.samples]
    name = digest(suites, [(each.model, each.url) for each in evaluation.candidates])[:12]
    return Folder(cache_dir() / "evals" / name, keeps_trials=False)
