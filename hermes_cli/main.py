"""The `hermes-tui` command. Each subcommand imports only what it needs."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from sessions.errors import HermesError

from . import foreground
from .arguments import parse
from .output import tell


def main(argv: Sequence[str]) -> int:
    try:
        options = parse(argv)
        if options.handler == "commands.chat.chat" and (options.once is None or options.detach):
            foreground.fork()  # Now, while there is little to copy.
        module, _, function = options.handler.rpartition(".")
        command = getattr(import_module(f"hermes_cli.{module}"), function)
        # Only a command with an event loop works in the background. The others start sooner.
        if "asyncio" in sys.modules:
            from tui_gateway.config.crashes import capture
            from tui_gateway.config.files import ConfigFiles

            capture(ConfigFiles(os.environ))
        code = command(options)
        sys.stdout.flush()
        return int(code or 0)
    except HermesError as error:
        tell(f"hermes-tui: {error}")
        return error.exit_code
    except (KeyboardInterrupt, EOFError):
        return 130
    except BrokenPipeError:
        return 0
    except OSError as error:
        tell(f"hermes-tui: {error}")
        return 1
    except SystemExit:
        raise
    except BaseException as error:  # A stray CancelledError too, or Python would print it.
        from tui_gateway.config.crashes import report
        from tui_gateway.config.files import ConfigFiles

        tell(f"hermes-tui: stopped by {report(error, ConfigFiles(os.environ))}")
        return 1


def run() -> None:
    # Start-up makes many objects and next to no garbage. Whatever runs for long turns it back on.
    gc.disable()
    code = main(
        [
            os.fsencode(word).decode(errors="replace") if not os.path.exists(word) else word
            for word in sys.argv[1:]
        ]
    )
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Everything is closed by now, and tearing the modules down takes 0.1 s.
    foreground.end(code)
