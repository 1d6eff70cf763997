"""The report as one HTML file, with no script and nothing to fetch."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from boltvoice.evals.report import formatting
from boltvoice.evals.report.data import Report
from boltvoice.evals.report.plot import LatencyAxis, height_of

_COLOURS = 8
_LONGEST_TEXT = 3000


def as_html(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "files"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shortened": _shortened, "percent": lambda share: f"{100 * share:.2f}%"}
    labels = {result.setup: formatting.label(result.setup, report) for result in report.results}
    series = list(dict.fromkeys(labels.values()))
    latencies = [result.figures.first_token_ms for result in report.results]
    return environment.get_template("report.html").render(
        report=report,
        samples=report.run.evaluation.samples,
        settings=report.run.evaluation.settings,
        has_turns=any(result.figures.n > result.figures.cases for result in report.results),
        all_think=all(report.run.can_think.values()),
        labels=labels,
        marks={name: _mark(index) for index, name in enumerate(series)},
        axis=LatencyAxis.around([latency for latency in latencies if latency is not None]),
        height_of=height_of,
        say=formatting,
        style=(files(__package__) / "files" / "report.css").read_text(encoding="utf-8"),
    )


def _mark(index: int) -> str:
    """Return the classes that give a series its colour, and a hollow mark once the colours are used up."""
    return f"series-{index % _COLOURS}" + " hollow" * (index // _COLOURS % 2)


def _shortened(text: str) -> str:
    """A long context would make a page of failures too large to open. `results.json` has it whole."""
    if len(text) <= _LONGEST_TEXT:
        return text
    end = _LONGEST_TEXT // 3
    return f"{text[:end]}\n\n[{len(text) - 2 * end:,} characters left out]\n\n{text[-end:]}"
