"""The publishers' own scorers, for `compare.py` to run in their environment. JSON lines in and out."""

import json
import logging
import os
import random
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

PACKAGES = Path(sysconfig.get_path("purelib"))
Scorer = Callable[[dict[str, Any]], dict[str, Any]]


def bfcl() -> Scorer:
    # The scorer imports every vendor's client and the leaderboard's tables, and uses none of them.
    unused = [
        "dotenv",
        "numpy",
        "openai",
        "overrides",
        "pandas",
        "tenacity",
        "bfcl_eval.constants.model_config",
    ]
    unused += [f"bfcl_eval.model_handler.parser.{language}_parser" for language in ("java", "js")]
    sys.modules.update({name: MagicMock() for name in unused})
    models = {"model": SimpleNamespace(underscore_to_dot=True)}
    sys.modules["bfcl_eval.constants.model_config"].MODEL_CONFIG_MAPPING = models

    from bfcl_eval.constants.enums import Language, ReturnFormat
    from bfcl_eval.eval_checker import eval_runner
    from bfcl_eval.model_handler.api_inference.openai_completion import OpenAICompletionsHandler

    decode = partial(OpenAICompletionsHandler.decode_ast, SimpleNamespace(is_fc_model=True))
    handler = SimpleNamespace(decode_ast=decode)

    def score(item: dict[str, Any]) -> dict[str, Any]:
        row, reply = item["row"], item["reply"]
        calls = [{call["name"]: json.dumps(call["arguments"])} for call in reply["calls"]]
        calls += [{"unreadable": text + "\0"} for text in reply["malformed"]]
        asked, about = (
            (handler, row["id"], calls or reply["text"]),
            (row, "model", row["id"].rpartition("_")[0]),
        )
        if "ground_truth" in row:
            python = Language.PYTHON, ReturnFormat.PYTHON
            result = eval_runner._evaluate_single_ast_entry(*asked, row["ground_truth"], *about, *python)
        else:
            result = eval_runner._evaluate_single_relevance_entry(*asked, *about)
        return {"passed": result["valid"]}

    return score


def ifeval() -> Scorer:
    """lm-eval ships Google's checkers, and llama-index-core the Punkt model that NLTK would download."""
    punkt = PACKAGES / "llama_index/core/_static/nltk_cache"
    if not punkt.is_dir():
        raise SystemExit(f"{punkt} is missing. Install llama-index-core there.")
    os.environ["NLTK_DATA"] = str(punkt)
    sys.modules["lm_eval.tasks"] = tasks = ModuleType("lm_eval.tasks")  # Its own start-up needs the harness.
    tasks.__path__ = [str(PACKAGES / "lm_eval/tasks")]

    import langdetect
    from lm_eval.tasks.ifeval.utils import process_results

    langdetect.DetectorFactory.seed = 0
    random.seed(0)
    logging.disable(logging.ERROR)  # It logs each text that has no letters.

    def score(item: dict[str, Any]) -> dict[str, Any]:
        result = process_results(item["row"], [item["reply"]["text"]])
        return {"strict": result["inst_level_strict_acc"], "loose": result["inst_level_loose_acc"]}

    return score


if __name__ == "__main__":
    scorer = {"bfcl": bfcl, "ifeval": ifeval}[sys.argv[1]]()
    for line in sys.stdin:
        try:
            print(json.dumps(scorer(json.loads(line))))
        except (AttributeError, LookupError, TypeError) as error:
            print(json.dumps({"crashed": repr(error)}))
