"""What a user asks of `quantize`, and the checks that need no work."""

from dataclasses import dataclass
from pathlib import Path

from boltvoice.errors import InputError
from boltvoice.models import catalog
from boltvoice.models.files import disk_usage, scratch_path
from boltvoice.models.folders import REPOSITORIES, checkpoint_folder
from boltvoice.models.gguf.header import MAGIC, read_header
from boltvoice.models.gguf.quantize import Mix, Type

WORK, CONVERSION = "work", "source.gguf"
"""The scratch folder beside the output, and the source as a GGUF in it."""


@dataclass(frozen=True, slots=True)
class QuantizeRequest:
    source: str
    """A folder or a GGUF: a path, a name in the catalog, or `hf:owner/repo[/file]`."""
    out: Path
    mix: Mix = "Q4_K_M"
    tables: Type | None = None
    max_size: int | None = None
    calibrate: bool = True
    compare: bool = True
    tokens: int | None = None
    """To calibrate on. None suits the machine."""
    compare_tokens: int | None = None
    conversations: Path | None = None
    imatrix: Path | None = None
    """To use in place of calibrating."""
    save_imatrix: Path | None = None
    quantizer: Path | None = None
    """A `llama-quantize` to run in place of the wheel's arithmetic."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.imatrix and not self.calibrate:
            raise InputError("--no-calibrate would leave --imatrix unused. Give only one of them.")
        if self.save_imatrix and (self.imatrix or not self.calibrate):
            raise InputError("--save-imatrix needs calibration. Leave out --imatrix and --no-calibrate.")

    @property
    def outputs(self) -> list[Path]:
        return [self.out, self.save_imatrix] if self.save_imatrix else [self.out]


def locate(spec: str) -> Path:
    """Return the source's folder or file, downloaded if need be.

    A name means 16-bit weights where there are any.
    """
    if spec in REPOSITORIES or (spec.startswith("hf:") and not spec.lower().endswith(".gguf")):
        return checkpoint_folder(spec)
    if spec in catalog.CATALOG or spec.startswith("hf:"):
        return catalog.resolve(spec).path
    return catalog.local_file(spec)


def check_outputs(request: QuantizeRequest, source: Path) -> None:
    """Refuse outputs that would touch the source or another input, or replace what is not a GGUF."""
    inputs = [source, *(source.iterdir() if source.is_dir() else ()), request.conversations, request.imatrix]
    for out in request.outputs:
        # What a killed run left beside `out` is deleted, and someone may be trying to save it.
        written = out, scratch_path(out, "partial"), scratch_path(out, WORK) / CONVERSION
        if any(path and _same(each, path) for each in written for path in inputs):
            raise InputError(f"Writing {out} would overwrite what is being read. Name another file.")
        if any(_same(folder, source) for folder in (out.parent.resolve() / out.name).parents):
            raise InputError(
                f"{out} is inside the source, which is never written to. Name a file outside it."
            )
        if out.exists() and not _is_replaceable(out):
            raise InputError(f"{out} exists and is not a GGUF. Choose another name, or delete it first.")
    if (saved := request.save_imatrix) and _same(request.out, saved):
        raise InputError("--save-imatrix names the same file as OUT. Name another.")
    if saved and disk_usage(saved) and read_header(saved).metadata.get("general.type") != "imatrix":
        raise InputError(f"{saved} exists and is not an importance matrix. Choose another name.")


def _same(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(MAGIC)) in (MAGIC, b"")
