"""Making a quantized build: rollouts, the importance matrix, the file, and its distance from the source."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from boltvoice.errors import BoltvoiceError
from boltvoice.models.conversion.convert import write_unquantized
from boltvoice.models.conversion.sources import write_model
from boltvoice.models.files import building, disk_usage, remove, scratch_path
from boltvoice.models.gguf.imatrix import Matrix, importance, write_imatrix
from boltvoice.training.calibration.corpus import replies
from boltvoice.training.calibration.llama_quantize import run_quantizer
from boltvoice.training.calibration.measuring import Divergence
from boltvoice.training.calibration.planning import Plan, make_plan
from boltvoice.training.calibration.request import CONVERSION, WORK, QuantizeRequest
from boltvoice.training.rollouts import Rollout


@dataclass(frozen=True, slots=True)
class Report:
    """The fields are the keys of `quantize --json`."""

    path: str
    type: str
    bytes: int
    bits_per_weight: float
    bytes_by_type: dict[str, int]
    experimental: bool
    calibrated: bool
    calibration_tokens: int
    kl: float | None
    """In nats a token. It is None, as `top_token_agreement` is, if there was no comparison."""
    top_token_agreement: float | None
    compared_tokens: int


def quantize_model(request: QuantizeRequest) -> Report:
    """Write `request.out`. After a failure or an interruption there is only what was there before."""
    plan = make_plan(request)
    with _scratch(request.out, plan.disk) as (built, work):
        model = plan.runnable or work / CONVERSION
        if plan.must_convert:
            write_unquantized(plan.source, model)
        prompts = [*plan.calibration, *plan.held_out]
        rollouts = replies(model, prompts, request.seed) if prompts else []
        calibration, held_out = rollouts[: len(plan.calibration)], rollouts[len(plan.calibration) :]

        matrix = _calibrate(request, plan, model, calibration) if calibration else plan.given
        _write(request, plan, model, matrix, built, work)

        divergence = None
        if held_out:
            plan.meter.record(model, held_out, work / "logits")
            divergence = plan.meter.divergence(built, held_out, work / "logits")
    return _report(request, plan, calibration, divergence)


@contextmanager
def _scratch(out: Path, needs_bytes: int) -> Iterator[tuple[Path, Path]]:
    """Yield where to build the file, and a folder for whatever else.

    Both are on the disk that was checked.
    """
    work = scratch_path(out, WORK)
    with building(out, needs_bytes=needs_bytes - disk_usage(work)) as built:
        try:
            remove(work)  # Left by a process that was killed.
            work.mkdir()
            yield built, work
        finally:
            remove(work)


def _calibrate(request: QuantizeRequest, plan: Plan, model: Path, rollouts: Sequence[Rollout]) -> Matrix:
    matrix = plan.meter.importance(model, rollouts)
    if request.save_imatrix:  # At once, so that an interrupted run can go on from it.
        with building(request.save_imatrix) as temporary:
            write_imatrix(temporary, matrix)
    return matrix


def _write(
    request: QuantizeRequest, plan: Plan, model: Path, matrix: Matrix | None, built: Path, work: Path
) -> None:
    weights = None if matrix is None else importance(matrix, plan.tensors, "The importance matrix")
    if plan.quantizer is None:
        write_model(plan.source, built, plan.metadata, plan.tensors, weights, action=f"Writing {request.out}")
        return
    run_quantizer(plan.quantizer, model, built, plan.tensors, plan.mix, matrix, work)
    if request.max_size is not None and built.stat().st_size > request.max_size:
        raise BoltvoiceError(f"{plan.quantizer} wrote more than --max-size allows. Use a newer one.")


def _report(
    request: QuantizeRequest, plan: Plan, calibration: Sequence[Rollout], divergence: Divergence | None
) -> Report:
    size = request.out.stat().st_size
    by_type: Counter[str] = Counter()
    for tensor in plan.tensors:
        by_type[tensor.type.name] += tensor.size
    return Report(
        path=str(request.out),
        type=plan.mix,
        bytes=size,
        bits_per_weight=8 * by_type.total() / sum(math.prod(tensor.shape) for tensor in plan.tensors),
        bytes_by_type=dict(by_type.most_common()),
        experimental=request.max_size is not None,
        calibrated=bool(calibration or plan.given),
        calibration_tokens=sum(len(rollout.tokens) for rollout in calibration),
        kl=float(divergence.kl.mean()) if divergence else None,
        top_token_agreement=float(divergence.same_top.mean()) if divergence else None,
        compared_tokens=len(divergence.kl) if divergence else 0,
    )
