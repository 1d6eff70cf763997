"""From turns to figures."""

import numpy as np
from speech import word_errors, words

from latency.questions import TO_THE_SHOP

STAGES = ("transcript_ms", "first_token_ms", "turn_final_ms", "tool_ms", "wait_ms")
EXPECTED = {question.text: question for question in TO_THE_SHOP}


def percentile(turns, key, share):
    values = [turn[key] for turn in turns if key in turn]
    return round(float(np.percentile(values, share)), 1) if values else None


def summarise(turns):
    """One side's turns. Stages are medians, in milliseconds from the last voiced sample."""
    said = [words(turn["said"]) for turn in turns]
    errors = sum(
        word_errors(words(turn["transcript"]), truth) for turn, truth in zip(turns, said, strict=True)
    )
    # A question for a tool is timed only if it got a call, with no filler ahead of the answer.
    timed = [turn for turn in turns if turn["said"] not in EXPECTED or (turn["calls"] and not turn["filler"])]
    return {
        "turns": len(turns),
        "timed_turns": len(timed),
        "p50_ms": percentile(timed, "wait_ms", 50),
        "p90_ms": percentile(timed, "wait_ms", 90),
        "stages": {stage: percentile(timed, stage, 50) for stage in STAGES},
        "word_errors_percent": round(100 * errors / sum(map(len, said)), 2),
        "early_endings": sum(turn["early"] for turn in turns),
        "right_calls": sum(map(_is_right, turns)),
        "silence_in_reply_ms": round(float(np.mean([turn["silence_in_reply_ms"] for turn in turns])), 1),
        "stalls_ms": round(float(np.mean([turn["stalls_ms"] for turn in turns])), 1),
    }


def _is_right(turn):
    """Whether it made just the expected call, with every word of the expected value, or its plural."""
    if len(turn["calls"]) != 1 or turn["said"] not in EXPECTED:
        return False
    ((name, arguments),), expected = turn["calls"], EXPECTED[turn["said"]]
    given = str([*arguments.values()]).lower()
    return name == expected.tool and all(word[:6] in given for word in str(expected.value).lower().split())


def compare(turns):
    """`turns` holds a list for each side. A ratio is Pipecat's time over ours."""
    ours, theirs = summarise(turns["boltvoice"]), summarise(turns["pipecat"])
    return {
        "ratio_p50": round(theirs["p50_ms"] / ours["p50_ms"], 2),
        "ratio_p90": round(theirs["p90_ms"] / ours["p90_ms"], 2),
        "boltvoice": ours,
        "pipecat": theirs,
        "each_turn": turns,
    }


def guards(report):
    """Whether the speed was bought with mistakes, over all the parts on `small` that have run."""
    parts = [report, *(report.get(name, {}) for name in ("free_running", "tool_call", "pauses"))]
    ours, theirs = (
        [turn for part in parts for turn in part.get("each_turn", {}).get(side, ())]
        for side in ("boltvoice", "pipecat")
    )
    if not ours:
        return {}
    whole = summarise([turn for turn in ours if turn["whole"]] or ours)
    ours, theirs = summarise(ours), summarise(theirs)
    return {
        "word_errors_no_worse": ours["word_errors_percent"] <= theirs["word_errors_percent"],
        "early_endings_no_worse": ours["early_endings"] <= theirs["early_endings"],
        "right_calls_no_worse": ours["right_calls"] >= theirs["right_calls"],
        "stalls_under_200_ms": whole["stalls_ms"] < 200,
    }
