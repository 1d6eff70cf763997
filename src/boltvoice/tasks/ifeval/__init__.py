"""The 25 verifiable instructions of IFEval (Zhou et al., 2023), under the ids that its rows use."""

from boltvoice.tasks.ifeval.instruction import Instruction, follows

__all__ = ["Instruction", "follows"]
