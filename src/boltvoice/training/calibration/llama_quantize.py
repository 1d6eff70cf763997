"""Having a user's own `llama-quantize` write the types that we chose."""

import logging
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from boltvoice.engine.process import find_program
from boltvoice.errors import BoltvoiceError
from boltvoice.models.gguf.header import Tensor, read_header
from boltvoice.models.gguf.imatrix import Matrix, write_imatrix

logger = logging.getLogger(__name__)

VARIABLE = "BOLTVOICE_LLAMA_QUANTIZE"
ADDED_BYTES = 4096
"""Room for the keys that it adds to a header."""

_LAST_LINES = 3


def find_quantizer(named: Path | None, *, needed: bool) -> Path | None:
    """Return the named program, or one on the PATH if ours lacks a type. None means that ours will do."""
    if name := named or os.environ.get(VARIABLE):
        return find_program(Path(name), "llama-quantize").absolute()
    if not needed:
        return None
    if found := shutil.which("llama-quantize"):
        return Path(found).absolute()
    raise BoltvoiceError(
        "This system's xllamacpp has no quantizer for K-quants. Install llama.cpp and give --llama-quantize "
        "the path of its llama-quantize, or use --type Q8_0."
    )


def run_quantizer(
    program: Path,
    model: Path,
    out: Path,
    tensors: Sequence[Tensor],
    mix: str,
    matrix: Matrix | None,
    work: Path,
) -> None:
    """Write `out` from the GGUF `model`. `work` is a folder for scratch files."""
    types = (f"^{re.escape(each.name)}$={each.type.name.lower()}\n" for each in tensors if each.shape[1:])
    (work / "types.txt").write_text("".join(types), encoding="utf-8")
    options = ["--allow-requantize", "--tensor-type-file", "types.txt"]
    if matrix:
        write_imatrix(work / "imatrix.gguf", matrix)
        options += ["--imatrix", "imatrix.gguf"]  # Relative, since it copies the path into the model.
    logger.info("Quantizing with %s", program)
    done = subprocess.run(
        [program, *options, model.absolute(), out.absolute(), mix],
        cwd=work,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode or not out.is_file():
        said = " ".join(done.stdout.decode(errors="replace").strip().splitlines()[-_LAST_LINES:])
        raise BoltvoiceError(f"{program} failed with status {done.returncode}. It may be too old. {said}")
    if wrong := {each for each in tensors if each.shape[1:]} - set(read_header(out).tensors):
        name = min(tensor.name for tensor in wrong)
        raise BoltvoiceError(f"{program} did not give {name} the type that was asked for. Use a newer one.")
