"""The dialects, and which one a model file speaks."""

from collections.abc import Collection

from boltvoice.chat.dialect import Dialect
from boltvoice.chat.dialects.bolt import Bolt
from boltvoice.chat.dialects.bolt import tokens as bolt
from boltvoice.chat.dialects.gemma import Gemma
from boltvoice.chat.dialects.smollm import SmolLM

BOLT: Dialect = Bolt()
GEMMA: Dialect = Gemma()
"""It has Bolt's vocabulary, and is told from Bolt by `template_check.dialect_for`."""
SMOLLM: Dialect = SmolLM()

_BOLT_TOKENS = frozenset(bolt.MARKUP.markers) - {"<|channel>thought", bolt.EOS.token}
# Many models pair ChatML with the Llama architecture. Only SmolLM's vocabulary adds StarCoder's markers.
_SMOLLM_TOKENS = frozenset({"<|im_start|>", "<|im_end|>", "<|endoftext|>", "<repo_name>", "<reponame>"})


def choose_dialect(architecture: str, control_tokens: Collection[str]) -> Dialect | None:
    """The dialect for a GGUF's architecture and its control and user-defined tokens, if we have one."""
    if architecture == "gemma4" and _BOLT_TOKENS.issubset(control_tokens):
        return BOLT
    if architecture == "llama" and _SMOLLM_TOKENS.issubset(control_tokens):
        return SMOLLM
    return None
