"""From turns to figures."""

import numpy as np
from speech import word_errors, words

STAGES = ("transcript_ms", "first_token_ms", "turn_final_ms", "wait_ms")


def percentile(turns, key, share):
    return round(float(np.percentile([turn[key] for turn in turns if key in turn], share)), 1)


def summarise(turns):
    """One side's turns. Stages are medians, in milliseconds from the last voiced sample."""
    said = [words(turn["said"]) for turn in turns]
    errors = sum(
        word_errors(words(turn["transcript"]), truth) for turn, truth in zip(turns, said, strict=True)
    )
    return {
        "turns": len(turns),
        "p50_ms": percentile(turns, "wait_ms", 50),
        "p90_ms": percentile(turns, "wait_ms", 90),
        "stages": {stage: percentile(turns, stage, 50) for stage in STAGES},
        "word_errors_percent": round(100 * errors / sum(map(len, said)), 2),
        "cut_off": sum(turn["cut_off"] for turn in turns),
        "talked_over": sum(turn["talked_over"] for turn in turns),
        "silence_in_reply_ms": round(float(np.mean([turn["silence_in_reply_ms"] for turn in turns])), 1),
    }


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


def guards(main, pauses):
    """Whether the speed was bought with mistakes."""
    ours, theirs = main["boltvoice"], main["pipecat"]
    return {
        "same_replies": all(
            one["reply"] == other["reply"] for one, other in zip(*main["each_turn"].values(), strict=True)
        ),
        "word_errors_within_1_point": ours["word_errors_percent"] <= theirs["word_errors_percent"] + 1,
        "no_more_cut_off": ours["cut_off"] <= theirs["cut_off"],
        "no_more_cut_off_with_pauses": pauses["boltvoice"]["cut_off"] <= pauses["pipecat"]["cut_off"],
        "no_more_silence_in_reply": ours["silence_in_reply_ms"] <= theirs["silence_in_reply_ms"],
    }
