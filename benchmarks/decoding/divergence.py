"""How far each build's predictions are from the wheel's, over real text."""

import numpy as np

from decoding.llama import Build, Settings
from decoding.race import rivals
from decoding.sides import started

PASSAGE = 256


def divergences(model, text, passages, ours, library):
    """Each other build's mean KL divergence from the wheel at its defaults, with its standard error."""
    choices = [("wheel", Build(repack=True), Settings()), ours, *rivals(library, (512,))]
    with started(model, PASSAGE, choices) as (wheel, *others):
        tokens = wheel("tokenize", text)
        each_token = {side: [] for side in others}
        for start in range(0, passages * PASSAGE, PASSAGE):
            expected = _log_probabilities(wheel("logits", tokens[start : start + PASSAGE]))
            for side, own in each_token.items():
                actual = _log_probabilities(side("logits", tokens[start : start + PASSAGE]))
                own.extend((np.exp(expected) * (expected - actual)).sum(axis=1))
    return [
        {
            "build": side.name,
            "settings": side.label,
            "tokens": len(own),
            "kl": round(float(np.mean(own)), 5),
            "standard_error": round(float(np.std(own) / np.sqrt(len(own))), 5),
        }
        for side, own in each_token.items()
    ]


def _log_probabilities(logits):
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
