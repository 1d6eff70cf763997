"""The command line: arguments in, rendering out.

A command imports what it needs when it runs, so that `--help` is quick.
"""

import sys

from boltvoice.errors import BoltvoiceError


def main() -> None:
    """Run a command. An error that the user can act on is one message and an exit status."""
    from boltvoice.cli.app import app
    from boltvoice.cli.terminal import exit_status, prepare_terminal, show_error

    prepare_terminal()
    try:
        app()
    except (BoltvoiceError, OSError) as error:
        show_error(str(error))
        sys.exit(exit_status(error))
