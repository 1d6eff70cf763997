"""Plans a quantization. Whatever can be refused is refused here, before any work."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from boltvoice.engine.backend import wheel_backend
from boltvoice.engine.planning import Demands, planner_here
from boltvoice.errors import BoltvoiceError, EngineError, InputError
from boltvoice.models.builds import Build
from boltvoice.models.conversion import mixes
from boltvoice.models.conversion.convert import conversion_path, folder_source
from boltvoice.models.conversion.sources import Source, gguf_source, labelled
from boltvoice.models.files import format_size
from boltvoice.models.gguf.header import Tensor, read_header
from boltvoice.models.gguf.imatrix import Matrix, importance, read_imatrix
from boltvoice.models.gguf.quantize import Type, can_write
from boltvoice.models.gguf.writer import file_size
from boltvoice.models.memory.footprint import footprint
from boltvoice.training.calibration import llama_quantize
from boltvoice.training.calibration.corpus import LONGEST_REPLY, prompts_for
from boltvoice.training.calibration.measuring import LOGIT, Meter, find_meter
from boltvoice.training.calibration.request import QuantizeRequest, check_outputs, locate
from boltvoice.training.rollouts import Ids

logger = logging.getLogger(__name__)

# To calibrate on, and to compare on.
_CPU_TOKENS, _GPU_TOKENS = (4096, 2048), (262_144, 8192)


@dataclass(frozen=True, slots=True)
class Plan:
    source: Source
    metadata: Mapping[str, Any] = field(repr=False)
    tensors: Sequence[Tensor] = field(repr=False)
    mix: str
    quantizer: Path | None
    meter: Meter
    runnable: Path | None
    """The source as a GGUF that will do for llama.cpp's tools, if there is one already."""
    given: Matrix | None = field(repr=False)
    calibration: Sequence[Ids] = field(repr=False)
    held_out: Sequence[Ids] = field(repr=False)

    @property
    def must_convert(self) -> bool:
        return self.runnable is None and bool(self.quantizer or self.calibration or self.held_out)

    @property
    def disk(self) -> int:
        """The most bytes that the result and the scratch files take together."""
        conversion = file_size(self.source.metadata, self.source.tensors) if self.must_convert else 0
        vocabulary = len(self.metadata.get("tokenizer.ggml.tokens", ()))
        logits = len(self.held_out) * LONGEST_REPLY * vocabulary * LOGIT.itemsize
        return file_size(self.metadata, self.tensors) + conversion + logits


def make_plan(request: QuantizeRequest) -> Plan:
    needs_k_quants = (
        request.mix != "Q8_0" or request.tables not in (None, Type.Q8_0) or request.max_size is not None
    )
    quantizer = llama_quantize.find_quantizer(
        request.quantizer, needed=needs_k_quants and not can_write(Type.Q4_K)
    )
    path = locate(request.source)
    check_outputs(request, path)
    source = folder_source(path) if path.is_dir() else gguf_source(path)
    tensors = _types(request, source, spare=llama_quantize.ADDED_BYTES if quantizer else 0)
    rewritten = [(old, new) for old, new in zip(source.tensors, tensors, strict=True) if old != new]
    _warn(request, rewritten)

    given = read_imatrix(request.imatrix) if request.imatrix else None
    if given:
        _check_given(given, tensors, str(request.imatrix))
    calibrates = request.calibrate and not given
    if (
        calibrates
        and not request.save_imatrix
        and not any(mixes.uses_importance(new) for _, new in rewritten)
    ):
        logger.info("There is nothing to calibrate: no layer's weights are being rounded below 8 bits.")
        calibrates = False
    meter = _meter(quantizer, calibrates) if calibrates or request.compare else None
    tokens, compare_tokens = _usual_tokens(source) if meter else (0, 0)
    if not rewritten:
        compare_tokens = 1  # One reply shows that a copy is sound.
    tokens = (request.tokens or tokens) if calibrates else 0
    compare_tokens = (request.compare_tokens or compare_tokens) if meter and request.compare else 0
    calibration = prompts_for(source, request.conversations, "train", tokens, request.seed)
    held_out = prompts_for(
        source, request.conversations, "held_out", compare_tokens, request.seed, unlike=calibration
    )

    mix = mixes.mix_name(tensors, source.layers, request.mix)
    runnable = _runnable(source, quantizer)
    metadata = labelled(source.metadata, mix)
    return Plan(
        source, metadata, tensors, mix, quantizer, meter or Meter(), runnable, given, calibration, held_out
    )


def _types(request: QuantizeRequest, source: Source, *, spare: int) -> list[Tensor]:
    tensors = mixes.apply_mix(source.tensors, source.layers, request.mix, request.tables)
    if request.max_size is None:
        return tensors

    def size(chosen: Sequence[Tensor]) -> int:
        return file_size(labelled(source.metadata, request.mix), chosen) + spare

    while (excess := size(tensors) - request.max_size) > 0:  # Padding can eat a few of the bytes saved.
        narrower = mixes.shrink(tensors, excess, spare_tables=request.tables is not None)
        if narrower == tensors:
            pinned = ", or leave out --table-type" if request.tables is not None else ""
            raise InputError(
                f"{source.path} cannot be made smaller than {size(tensors):,} bytes "
                f"({format_size(size(tensors))}), since nothing goes below Q2_K. Raise --max-size{pinned}."
            )
        tensors = narrower
    return tensors


def _warn(request: QuantizeRequest, rewritten: Sequence[tuple[Tensor, Tensor]]) -> None:
    if request.max_size is not None:
        logger.warning("--max-size is experimental. Run boltvoice eval on the result before you rely on it.")
    if any(old.type not in (Type.F32, Type.F16, Type.BF16) for old, _ in rewritten):
        logger.warning(
            "The source is already quantized. Starting from its 16-bit weights gives a better file."
        )
    elif not rewritten:
        logger.warning(
            "No tensor of the source is wider than %s would make it, so they are copied.", request.mix
        )


def _check_given(matrix: Matrix, tensors: Sequence[Tensor], origin: str) -> None:
    covered = importance(matrix, tensors, origin)
    if lacking := [each.name for each in tensors if mixes.uses_importance(each) and each.name not in covered]:
        logger.warning("%s has nothing for %d tensors, such as %s.", origin, len(lacking), lacking[0])


def _meter(quantizer: Path | None, calibrates: bool) -> Meter | None:
    try:
        return find_meter(quantizer)
    except EngineError as error:
        if calibrates:
            raise BoltvoiceError(
                f"{error} To calibrate, give --llama-quantize one that has llama.cpp's libraries beside it, "
                "or give an --imatrix from llama-imatrix. Otherwise add --no-calibrate."
            ) from error
        logger.warning("The result cannot be compared with its source. %s", error)
        return None


def _usual_tokens(source: Source) -> tuple[int, int]:
    """Return the default calibration size for this machine. Raises if the source cannot run on it."""
    build = Build(source.path.name, footprint(str(source.path), source.metadata, source.tensors))
    planner = planner_here(Demands(drafter="off"))
    plan = planner.plan(build)
    if plan.ram_needed > planner.machine.ram:
        raise BoltvoiceError(
            f"Running {source.path} takes {format_size(plan.ram_needed)} of RAM, and this machine has "
            f"{format_size(planner.machine.ram)}. Add --no-compare, and --no-calibrate or an --imatrix."
        )
    is_all_on_gpu = plan.setup.gpu_layers > source.layers and wheel_backend().gpus
    return _GPU_TOKENS if is_all_on_gpu else _CPU_TOKENS


def _runnable(source: Source, quantizer: Path | None) -> Path | None:
    if source.path.is_dir():
        served = conversion_path(source.path)
        return served if served.is_file() else None
    # llama-quantize cannot leave tensors out.
    return None if quantizer and len(read_header(source.path).tensors) > len(source.tensors) else source.path
