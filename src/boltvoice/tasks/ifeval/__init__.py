"""Verifiable instructions, by the ids that rows give them: those of IFEval (Zhou et al., 2023), and more."""

from boltvoice.tasks.ifeval.instruction import Instruction, follows

__all__ = ["Instruction", "follows"]
