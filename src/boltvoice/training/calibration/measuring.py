"""Measures an importance matrix, and a build's KL divergence from its source, over rollouts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from boltvoice.errors import EngineError
from boltvoice.models.gguf.imatrix import Inputs, Matrix
from boltvoice.models.memory.machine import physical_cores
from boltvoice.models.progress import counting
from boltvoice.training.calibration.child import Job, Result, Show, in_subprocess
from boltvoice.training.calibration.llama_api import Library, LlamaModel, Watcher
from boltvoice.training.rollouts import Rollout

# Logits are stored as their distance below the best, so the likely tokens lose almost nothing to 16 bits.
LOGIT = np.dtype("<f2")


@dataclass(frozen=True, slots=True)
class Divergence:
    """A build against its source, at each token of the replies."""

    kl: np.ndarray
    """In nats."""
    same_top: np.ndarray


@dataclass(frozen=True, slots=True)
class Meter:
    libraries: Path | None = None
    """A folder with llama.cpp's shared libraries, to use in place of the wheel's."""
    threads: int = field(default_factory=physical_cores)

    def importance(self, model: Path, rollouts: Sequence[Rollout]) -> Matrix:
        return _run("Calibrating on", rollouts, partial(self._importance, model, rollouts))

    def record(self, source: Path, rollouts: Sequence[Rollout], logits: Path) -> None:
        """Write the source's logits to a file, so that it and a build are never in memory together."""
        _run("Reading with the source:", rollouts, partial(self._record, source, rollouts, logits))

    def divergence(self, build: Path, rollouts: Sequence[Rollout], logits: Path) -> Divergence:
        """Compare with what `record` wrote for the same rollouts."""
        return _run("Comparing on", rollouts, partial(self._divergence, build, rollouts, logits))

    def _importance(self, model: Path, rollouts: Sequence[Rollout], show: Show) -> Matrix:
        matrix: dict[str, Inputs] = {}

        def add(name: str, rows: np.ndarray) -> None:
            before = matrix.get(name) or Inputs(np.zeros(rows.shape[1]), 0)
            matrix[name] = Inputs(
                before.squares + np.einsum("ij,ij->j", rows, rows), before.count + len(rows)
            )

        reader, done = self._reader(model, rollouts, add), 0
        for rollout in rollouts:
            # Every logit is asked for, since llama.cpp skips the last layers for tokens that have none.
            done += sum(1 for _ in reader.read(rollout.tokens))
            show(done)
        return matrix

    def _record(self, source: Path, rollouts: Sequence[Rollout], logits: Path, show: Show) -> None:
        with logits.open("wb") as out:
            for row in self._replies(source, rollouts, show):
                out.write(np.maximum(row - row.max(), np.finfo(LOGIT).min).astype(LOGIT).data)

    def _divergence(self, build: Path, rollouts: Sequence[Rollout], logits: Path, show: Show) -> Divergence:
        kl, same_top = [], []
        with logits.open("rb") as recorded:
            for row in self._replies(build, rollouts, show):
                original = np.frombuffer(recorded.read(len(row) * LOGIT.itemsize), LOGIT)
                kl.append(kl_divergence(original, row))
                same_top.append(original[row.argmax()] == 0)
        return Divergence(np.array(kl), np.array(same_top))

    def _replies(self, model: Path, rollouts: Sequence[Rollout], show: Show) -> Iterator[np.ndarray]:
        """Yield the logits from which each token of each reply would be drawn."""
        reader, done = self._reader(model, rollouts), 0
        for rollout in rollouts:
            for row in reader.read(rollout.tokens[:-1], first=len(rollout.prompt) - 1):
                if not np.isfinite(row.max()):
                    raise EngineError(f"{model.name} gives logits that are not numbers, so it is broken.")
                yield row
            show(done := done + len(rollout.tokens))

    def _reader(self, model: Path, rollouts: Sequence[Rollout], watcher: Watcher | None = None) -> LlamaModel:
        context = max(len(rollout.tokens) for rollout in rollouts)
        return LlamaModel(
            Library(self.libraries), model, context=context, threads=self.threads, watcher=watcher
        )


def find_meter(quantizer: Path | None) -> Meter:
    """Return the wheel's llama.cpp, or else the one that came with a `llama-quantize`.

    Raises `EngineError`.
    """
    home = quantizer.resolve().parent if quantizer else None
    failures = []
    for folder in (None, home, home.parent / "lib") if home else (None,):
        try:
            Library(folder)
        except EngineError as error:
            failures.append(error)
        else:
            return Meter(folder)
    raise failures[0]


def kl_divergence(original: np.ndarray, other: np.ndarray) -> float:
    """KL(original ‖ other) in nats, for two rows of logits."""
    p, q = _log_softmax(original), _log_softmax(other)
    return max(float(np.exp(p) @ (p - q)), 0.0)


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = np.maximum(logits.astype(np.float64) - logits.max(), np.finfo(LOGIT).min)
    return np.asarray(shifted - np.log(np.exp(shifted).sum()))


def _run(action: str, rollouts: Sequence[Rollout], job: Job[Result]) -> Result:
    total = sum(len(rollout.tokens) for rollout in rollouts)
    with counting(f"{action} {total:,} tokens", total) as show:
        return in_subprocess(job, show)
