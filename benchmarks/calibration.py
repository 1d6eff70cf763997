"""What calibration is worth: two Q4_K_M files of one model, alike but for it, against the 16-bit weights.

    python benchmarks/calibration.py small FOLDER

The uncalibrated file is the catalog's, and it also writes the replies, which is quicker on a CPU and does
the calibrated one no favour. FOLDER keeps each stage, so a run that was stopped goes on from there.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from boltvoice.cli.terminal import prepare_terminal
from boltvoice.models.catalog import resolve
from boltvoice.models.conversion.convert import folder_source, write_unquantized
from boltvoice.models.conversion.sources import write_model
from boltvoice.models.files import build_once
from boltvoice.models.folders import checkpoint_folder
from boltvoice.models.gguf.header import read_header
from boltvoice.models.gguf.imatrix import importance, read_imatrix, write_imatrix
from boltvoice.training.calibration.corpus import prompts_for, replies
from boltvoice.training.calibration.measuring import Meter
from boltvoice.training.rollouts import Rollout

RESAMPLES = 10_000
# Only replies are scored, so a long held-out prompt is time spent on nothing.
SHORT_PROMPT = 100


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", choices=["small", "tiny"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tokens", type=int, default=2500)
    parser.add_argument("--held-out", type=int, default=14, help="replies to compare on")
    arguments = parser.parse_args()
    prepare_terminal()
    source, plain = folder_source(checkpoint_folder(arguments.model)), resolve(arguments.model).path
    meter = Meter()

    def stage(name, make):
        return build_once(arguments.folder / name, make)

    def rollouts(split, prompts):
        def collect(path):
            done = replies(plain, prompts, seed=0)
            path.write_text(json.dumps([(each.prompt, each.reply) for each in done]), encoding="ascii")

        pairs = json.loads(stage(f"{split}.json", collect).read_bytes())
        return [Rollout(tuple(prompt), tuple(reply)) for prompt, reply in pairs]

    def quantize(path):
        header = read_header(plain)
        weights = importance(read_imatrix(matrix), header.tensors, str(matrix))
        write_model(source, path, header.metadata, header.tensors, weights, action="Quantizing")

    seen = prompts_for(source, None, "train", arguments.tokens, seed=0)
    unseen = prompts_for(source, None, "held_out", 1000 * arguments.held_out, seed=0, unlike=seen)
    calibration = rollouts("train", seen)
    held_out = rollouts("held_out", [ids for ids in unseen if len(ids) <= SHORT_PROMPT][: arguments.held_out])
    whole = stage("source.gguf", lambda path: write_unquantized(source, path))
    matrix = stage("imatrix.gguf", lambda path: write_imatrix(path, meter.importance(whole, calibration)))
    builds = {"uncalibrated": plain, "calibrated": stage("calibrated.gguf", quantize)}
    logits = stage("logits", lambda path: meter.record(whole, held_out, path))

    lengths = np.array([len(each.reply) for each in held_out])
    print(f"Calibrated on {sum(len(each.tokens) for each in calibration):,} tokens.")
    print(f"Compared on the {lengths.sum():,} tokens of {len(held_out)} held-out replies.")
    by_reply = []
    for name, path in builds.items():
        found = meter.divergence(path, held_out, logits)
        by_reply.append(np.add.reduceat(found.kl, lengths.cumsum() - lengths))
        size = path.stat().st_size
        print(
            f"{name:<14}{size:,} bytes, KL {found.kl.mean():.4f}, same top token {found.same_top.mean():.1%}"
        )

    # Whole replies are resampled, since the tokens of one are not independent.
    samples = np.random.default_rng(0).integers(len(held_out), size=(RESAMPLES, len(held_out)))
    gains = (by_reply[0] - by_reply[1])[samples].sum(axis=1) / lengths[samples].sum(axis=1)
    low, high = np.quantile(gains, (0.025, 0.975))
    print(f"Calibration lowers KL by {low:.4f} to {high:.4f} (95% interval).")


if __name__ == "__main__":
    main()
