"""An agent's own names, respelled so that any voice says them rightly."""

import re
from collections.abc import Mapping

from boltvoice.speech.text.normalization import Rule
from boltvoice.speech.text.rules.patterns import IDEOGRAPHS


def pronunciation_rules(pronunciations: Mapping[str, str]) -> list[Rule]:
    """A name with a capital matches only as it is written, so "Reading" leaves "reading" alone."""

    def rule(name: str, said: str) -> Rule:
        pattern = rf"{re.escape(name)}(?P<possessive>['’]s)?(?![^\W{IDEOGRAPHS}])"
        flags = re.IGNORECASE if name.islower() else re.NOFLAG
        return re.compile(pattern, flags), lambda match: said + (match["possessive"] or "")

    return [rule(name, pronunciations[name]) for name in sorted(pronunciations, key=len, reverse=True)]
