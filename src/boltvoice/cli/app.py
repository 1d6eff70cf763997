"""The list of commands."""

import typer

from boltvoice.cli.ask import ask
from boltvoice.cli.bench import bench
from boltvoice.cli.cache import cache
from boltvoice.cli.chat import chat
from boltvoice.cli.conversations import conversations
from boltvoice.cli.debug import debug
from boltvoice.cli.demo import demo
from boltvoice.cli.doctor import doctor
from boltvoice.cli.draft import draft
from boltvoice.cli.eval import evaluate
from boltvoice.cli.fit import fit
from boltvoice.cli.init import init
from boltvoice.cli.pull import pull
from boltvoice.cli.quantize import quantize
from boltvoice.cli.serve import serve
from boltvoice.cli.talk import talk
from boltvoice.cli.train import train
from boltvoice.cli.twin import twin

app = typer.Typer(
    name="boltvoice",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback()
def boltvoice() -> None:
    """A local voice agent: speech in, tools, speech out."""


for command in (demo, ask, chat, talk, serve, init, pull, doctor, fit, bench, twin, train, quantize, draft):
    app.command()(command)
app.command("eval")(evaluate)
app.add_typer(cache, name="cache")
app.add_typer(conversations, name="conversations")
app.add_typer(debug, name="debug")
