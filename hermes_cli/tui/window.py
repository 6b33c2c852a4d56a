"""What every one of our Textual apps has: themes, timers, signals, and a quiet way to fail."""

import asyncio
import os
import signal
import termios
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Generic, TypeVar

from rich.terminal_theme import TerminalTheme
from textual import events
from textual.app import App, SuspendNotSupported
from textual.screen import Screen
from textual.theme import BUILTIN_THEMES, Theme
from textual.timer import Timer

from sessions.errors import HermesError
from tui_gateway.client.interface import Client
from tui_gateway.protocol import LogError

from .. import foreground
from . import shortcuts
from .terminal import Output
from .typeahead import TypeAhead, Typed

R = TypeVar("R")
_GRACE_SECONDS = 5


def _palette(colours: str) -> TerminalTheme:
    """Background, foreground, then red, green, yellow, blue, magenta and cyan."""
    back, fore, *hues = ((int(c[:2], 16), int(c[2:4], 16), int(c[4:], 16)) for c in colours.split())
    return TerminalTheme(back, fore, [back, *hues, fore])


DARK = _palette("16181d d8dce3 f0808a 9ccc7c e6c47c 7cb4f0 c9a0f0 6cc8d0")
LIGHT = _palette("fbfaf7 24292f b8242c 24702c 8a5c00 1c5cb8 7c3cb0 0c6c7c")


def _theme(name: str, palette: TerminalTheme, *, dark: bool) -> Theme:
    back, accent = palette.background_color.hex, palette.ansi_colors[6].hex
    quiet = "#4a505c" if dark else "#b8b8b4"
    return Theme(
        name, accent, foreground=palette.foreground_color.hex, background=back, surface=back,
        panel=back, dark=dark, variables={"border": accent, "border-blurred": quiet},
    )  # fmt: skip


def _terminal_theme() -> Theme:
    """The terminal's own colours, which suit it whether it is dark or light."""
    base = BUILTIN_THEMES["ansi-dark"]
    variables = base.variables | {"border": "ansi_cyan", "border-blurred": "ansi_bright_black"}
    return replace(base, name="terminal", variables=variables)


class Page(Screen[None], inherit_css=False):
    """Textual's own sheets are for scroll bars and links, which we have none of, and parse slowly."""

    COMPONENT_CLASSES = Screen.COMPONENT_CLASSES
    DEFAULT_CSS = "Page { layout: vertical; background: $background; color: $foreground; }"


class Window(App[R], Generic[R], inherit_bindings=False, inherit_css=False):
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    # The caret is reversed text, which shows in any colours and in none.
    CSS = """
    Window { background: $background; color: $foreground; }
    .text-area--cursor, Input > .input--cursor {
        color: $foreground; background: $background; text-style: reverse;
    }
    """

    def __init__(self, client: Client, theme: str) -> None:
        # Told up front, or Textual answers NO_COLOR by turning the terminal's colours into black.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.failure: Exception | None = None
        self._woke_without_terminal = False
        self.stopped_by: int | None = None
        """The first signal that asked it to end."""
        self.client = client
        self.output = Output()
        self.watched = True
        """Whether the terminal has the focus. Textual's own word on that follows keys that were
        typed before the focus went, but are handled after."""
        self._type_ahead = TypeAhead(self, super().on_event)
        self._unpainted = ExitStack()
        self._alarms: dict[str, Timer] = {}
        self.animation_level = "none"
        shortcuts.divert_errors(self, self._failed)
        shortcuts.skip_toasts_and_tooltips(self)
        for own in (
            _terminal_theme(),
            _theme("dark", DARK, dark=True),
            _theme("light", LIGHT, dark=False),
        ):
            self.register_theme(own)
        shortcuts.set_first_theme(self, "terminal" if self.no_color else theme, DARK, LIGHT)

    @property
    def hung_up(self) -> bool:
        """The terminal can be gone before its signal has reached us."""
        if self.stopped_by:
            return self.stopped_by == signal.SIGHUP
        return not (self.is_headless or os.isatty(0))

    def get_default_screen(self) -> Page:
        return Page(id="_default")

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.AppFocus | events.AppBlur):
            self.watched = isinstance(event, events.AppFocus)
        if isinstance(event, Typed) and not event.is_forwarded:
            self.watched = True
            self._type_ahead.take(event)
        else:
            await super().on_event(event)

    def after(
        self, name: str, seconds: float, then: Callable[[], object], *, restart: bool = True
    ) -> None:
        """A one-off timer, of which there is at most one by each name."""
        if name in self._alarms:
            if not restart:
                return
            self._alarms[name].stop()

        def fire() -> None:
            self._alarms.pop(name, None)
            then()

        self._alarms[name] = self.set_timer(seconds, fire)

    def hold_keys(self, work: asyncio.Task[None]) -> None:
        """Keys that were typed ahead wait a moment for `work`, which may open a dialog for them."""
        self._type_ahead.hold_for(work)

    async def explain(self, error: Exception) -> str:
        """A sentence for the user. An unexpected error is logged."""
        if isinstance(error, HermesError | OSError):
            return str(error)
        return f"That failed with {await self.client.request(LogError.of(error))}"

    def action_suspend_process(self) -> None:
        """Stop the whole job, as the terminal would: a shell waits for a launcher such as make."""
        with suppress(SuspendNotSupported), self.suspend(), ExitStack() as handlers:
            for number in (signal.SIGTSTP, signal.SIGCONT):
                handlers.callback(signal.signal, number, signal.signal(number, signal.SIG_DFL))
            os.killpg(os.getpgrp(), signal.SIGTSTP)
            try:
                termios.tcdrain(0)  # After `bg`, this stops the job again until `fg`.
            except termios.error:
                self._woke_without_terminal = True

    def on_ready(self) -> None:
        self.call_after_refresh(self._paint)

    def _paint(self) -> None:
        self._unpainted.close()
        self.screen.refresh()
        self.call_after_refresh(self.painted)

    def painted(self) -> None:
        """The first frame is out, so slower work may start."""

    def on_load(self) -> None:
        # Textual makes tasks start inside `create_task` where Python can. Ours expect to start later.
        asyncio.get_running_loop().set_task_factory(None)
        # Textual lays the first screen out several times, and would send each to the terminal.
        self._unpainted.enter_context(self.batch_update())
        if not self.is_headless:
            for number in foreground.ENDING_SIGNALS:
                asyncio.get_running_loop().add_signal_handler(number, self._signalled, number)

    def _signalled(self, number: int) -> None:
        if number == signal.SIGTERM and self._woke_without_terminal:
            number = signal.SIGHUP  # A shell that loses its terminal may terminate stopped jobs.
        self.stopped_by = self.stopped_by or number
        if number != signal.SIGHUP:  # Which a run may outlive.
            # The terminal may have stopped reading what is still to be written.
            last_resort = threading.Timer(_GRACE_SECONDS, foreground.end, [128 + number])
            last_resort.daemon = True
            last_resort.start()
        self.exit(return_code=128 + number)

    def panic(self, *renderables: object) -> None:
        self.failure = self.failure or HermesError(
            "The terminal's input could not be read. Is it set to UTF-8?"
        )
        super().panic()

    def _failed(self, error: Exception) -> None:
        self.failure = self.failure or error
