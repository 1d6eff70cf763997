"""A run's log as a picture: reward and reply length for each environment."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from boltvoice.models.files import move_into_place, scratch_path

_SMOOTHING = 0.07  # Of the run's length. A step has only a few groups of each environment.


def draw(log: Sequence[Mapping[str, Any]], out: Path) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = dict(zip(("reward", "tokens"), figure.subplots(1, 2), strict=True))
    for name in sorted({name for row in log for name in row["environments"]}):
        seen = [
            {"step": row["step"], **row["environments"][name]} for row in log if name in row["environments"]
        ]
        steps, groups = (np.array([each[key] for each in seen]) for key in ("step", "groups"))
        shown = steps[:: 1 + len(steps) // 200]
        weights = groups * np.exp(-0.5 * ((shown[:, None] - steps) / (_SMOOTHING * len(log))) ** 2)
        for key, panel in panels.items():
            smooth = weights @ np.array([each[key] for each in seen]) / weights.sum(axis=1)
            panel.plot(shown, smooth, label=name, marker="o" if len(shown) < 10 else "")
    for panel, title in zip(panels.values(), ("Reward", "Tokens in a reply"), strict=True):
        panel.set(title=f"{title}, smoothed", xlabel="Step")
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    figure.legend(*panels["reward"].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(partial := scratch_path(out, "partial"), format="png", dpi=110)
    move_into_place(partial, out)
