"""`boltvoice doctor`"""

from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from boltvoice.cli.options import JsonFlag, ModelOptions, with_option_groups
from boltvoice.cli.terminal import show_json

if TYPE_CHECKING:
    from boltvoice.diagnostics.doctor import Check

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": None}


@with_option_groups
def doctor(json: JsonFlag = False, *, model_options: ModelOptions) -> None:
    """Check this machine and, with --model, how that model behaves. The report is fit for a bug tracker."""
    import asyncio

    from boltvoice.diagnostics.behaviour import check_model
    from boltvoice.diagnostics.doctor import check_machine, versions
    from boltvoice.engine.planning import Demands
    from boltvoice.models.memory.machine import parse_size

    checks: list[Check] = []

    def record(check: "Check") -> None:
        checks.append(check)
        if not json:
            status = typer.style(f"{check.status:<8}", fg=_COLOURS[check.status])
            typer.echo(f"{status} {check.name:<15} {check.detail}")

    async def with_model() -> None:
        async for check in check_model(model_options.load()):
            record(check)

    budgets = parse_size(model_options.memory, "--memory"), parse_size(model_options.vram, "--vram")
    if not json:
        typer.echo(", ".join(f"{name} {version}" for name, version in versions().items()) + "\n")
    for check in check_machine(
        Demands(None, 1, *budgets, whisper="base", program=model_options.llama_server)
    ):
        record(check)
    if model_options.model or model_options.base_url:
        asyncio.run(with_model())
    if json:
        show_json({"versions": versions(), "checks": [asdict(check) for check in checks]})
    if any(check.status == "failed" for check in checks):
        raise typer.Exit(1)
