"""Steps of the bundled `gpu` recipe on one card: their time, and their memory beside `--dry-run`'s estimate.

    python -m benchmarks.gpu.train FOLDER [--steps N] [--max-tokens DIRECT THINKING]

FOLDER is a model, such as `benchmarks.gpu.checkpoint` writes. Random weights run to the cap in every reply,
which is the case that the estimate is for. The judged environment and the held-out tasks are left out.
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch
import yaml

from boltvoice.textfiles import read_text
from boltvoice.training.grpo.job import Job
from boltvoice.training.grpo.recipe import find_recipe, load_recipe


def recipe_for(options):
    recipe = load_recipe(find_recipe(options.recipe)).model_dump(mode="json")
    recipe |= {"model": str(options.folder.resolve()), "steps": options.steps, "held_out": 0}
    recipe["environments"]["genrm"] = 0
    if options.max_tokens:
        recipe["rollouts"]["max_tokens"] = dict(zip(("direct", "thinking"), options.max_tokens, strict=True))
    return recipe


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recipe", default="gpu")
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--max-tokens", type=int, nargs=2, metavar=("DIRECT", "THINKING"))
    options = parser.parse_args()
    # Beside the model, because the run ends by writing one as large.
    with tempfile.TemporaryDirectory(dir=options.folder.resolve().parent) as temporary:
        recipe, out = Path(temporary, "recipe.yaml"), Path(temporary, "run")
        recipe.write_text(yaml.safe_dump(recipe_for(options)), encoding="utf-8")
        job = Job.of(str(recipe))
        print(json.dumps({"estimate": job.preview()["memory_bytes"]}), flush=True)
        job.run(out, resume=False)
        print(read_text(out / "log.jsonl").strip())
    peaks = {"allocated": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}
    print(json.dumps(peaks))


if __name__ == "__main__":
    main()
