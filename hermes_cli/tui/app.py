"""The chat: it hands typed text to the current session, and draws what comes back.

The slash commands bring in every dialog, so they are imported only after the first frame.
"""

import re
import time
from collections.abc import Mapping
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding

from sessions.errors import HermesError
from tui_gateway import protocol as p
from tui_gateway.client.interface import Client
from tui_gateway.protocol.library import ListSessions

from . import attention, keys, status
from .actions import KeyActions
from .canvas import Canvas
from .completion import Completion
from .composer import PLACEHOLDER, Composer
from .items import notice
from .tab import Tab
from .tabs import Tabs, restore_draft
from .transcript import Transcript

_AFTER_UNDO = re.compile(r"/(undo|redo|diff)( [\w ]*)?\Z")
_DRAFT_SECONDS = 0.3
_TYPING_SECONDS = 0.1
_PRELOAD_AFTER_SECONDS = 0.08


class ChatApp(KeyActions):
    AUTO_FOCUS = "Composer"
    BINDINGS = [
        *(Binding(key, action, priority=True) for key, action, _, _ in keys.WINDOW),
        *(Binding(key, f"slash('/{name}')", priority=True) for key, name in keys.COMMANDS.items()),
    ]

    def __init__(
        self, client: Client, settings: p.Settings, env: Mapping[str, str], tab: Tab,
        first: p.Prompt | None, pick: p.Choice | None, overrides: p.Overrides,
    ) -> None:  # fmt: skip
        super().__init__(client, settings, env, tab.view)
        self.tabs = Tabs(self, tab, self._ask_for_route)
        self.completion = Completion(self)
        self.composer.intercept = self.completion.take_key
        self.resume_with, self.overrides = pick, overrides
        self._activity, self._status = Canvas(), Canvas()
        self._first = first
        self._unsent: list[str] = []
        self._detached = False

    @classmethod
    async def open(
        cls, client: Client, settings: p.Settings, env: Mapping[str, str], request: p.Open,
        first: p.Prompt | None = None, *, pick: bool = False,
    ) -> "ChatApp":  # fmt: skip
        """`first` is sent at once. With `pick`, the user first chooses a session to resume."""
        tab = await Tab.open(client, await client.request(request))
        await restore_draft(tab)
        choice = request.choice if pick else None
        return cls(client, settings, env, tab, first, choice, request.overrides)

    def compose(self) -> ComposeResult:
        yield from (self.transcript, self._activity, self.completion, self.composer, self._status)

    def on_mount(self) -> None:
        self.tabs.start()
        self.draw_status()
        self.screen_change_signal.subscribe(self, self._screen_changed)
        if self.resume_with is not None:
            self.action_slash("/search")

    def _screen_changed(self, _: object) -> None:
        if not self.in_dialog:
            self.transcript.cover(None)
        self.call_after_refresh(self.tabs.show_approval)

    def painted(self) -> None:
        self.after("preload", _PRELOAD_AFTER_SECONDS, self.tabs.preload)
        self.after("others", _PRELOAD_AFTER_SECONDS, partial(self.spawn, self._mention_others))
        if self._first and (self._first.text or self._first.images):
            self.in_turn(partial(self._send_first, self._first))
        if self.resume_with is None and (self.tab.status.undecided or self.tab.own_folder):
            from .slash.sessions import settle

            # On the app's own queue: a dialog answers to whichever widget opened it.
            self.call_later(self.in_turn, partial(settle, self))
        self.call_later(self.tabs.show_approval)

    async def _mention_others(self) -> None:
        live = await self.client.request(ListSessions(-1, live=True))
        own = {tab.id for tab in self.tabs.live}
        if line := attention.others([session for session in live if session.id not in own]):
            self.tab.feed.add(notice(line))
            self.redraw()

    def _ask_for_route(self, question: p.Question) -> None:
        from .slash.models import ask_for_route

        ask_for_route(self, question)

    async def _send_first(self, first: p.Prompt) -> None:
        """The images of a restored draft stay with that draft."""
        draft = self.tab.draft
        restored, draft.images = draft.images, list(first.images)
        try:
            if first.text:
                await self._send(first.text)
        finally:
            draft.images += restored
        self.draw_status()

    async def on_unmount(self) -> None:
        await self.tabs.close_all(self._why_runs_stop(), self._unsent)

    def _why_runs_stop(self) -> p.Cause | None:
        """None if the runs are to go on."""
        if self._detached:
            return None
        if self.hung_up:
            return "hangup" if self.settings.ui.on_hangup == "stop" else None
        return "terminated" if self.stopped_by or self.failure else "closed"

    def detach(self) -> None:
        self._detached = True
        self.exit()

    def draw_status(self) -> None:
        tab, width = self.tab, self.size.width
        self._activity.draw([status.activity(tab, width, self.flashed, self.transcript.has_focus)])
        self._status.draw([status.status(tab, self.tabs.live, width)])
        self.set_terminal_title(attention.title(tab, self.tabs.live))
        left = tab.retry_in
        self.composer.placeholder = PLACEHOLDER if left is None else "Enter tries now"
        if tab.running:
            seconds = 0.25 if left is not None and left < 60 else 1
            self.after("tick", seconds, self.draw_status, restart=False)

    # Input

    def on_composer_submitted(self, event: Composer.Submitted) -> None:
        self.completion.close()
        text = event.text
        # `/undo` puts its prompt in the composer, so the command that follows is typed after that.
        if (command := _AFTER_UNDO.search(text)) and any(
            back.text and text.endswith(back.text + command[0]) for back in self.tab.returned
        ):
            self.composer.put_in_front(text[: command.start()])
            text = command[0]
        self.send_text(text)

    def on_composer_submitted_nothing(self) -> None:
        if self.tab.retry_in is not None:
            self.in_turn(partial(self.tab.send, p.TryNow()))

    def on_composer_dropped(self, event: Composer.Dropped) -> None:
        async def attach() -> None:
            try:
                await self.tab.attach_images(event.images)
            except HermesError as error:
                self.tell(f"Not attached: {error}", "warning")
            self.tabs.save_draft()
            self.draw_status()

        self.in_turn(attach)

    def send_text(self, text: str) -> None:
        async def send() -> None:
            try:
                await self._send(text)
            finally:
                self._unsent.remove(text)
                self.call_later(self.tabs.show_approval)

        self._unsent.append(text)
        self.in_turn(send)

    async def _send(self, text: str) -> None:
        tab = self.tab
        try:
            if text.startswith("/") and "/" not in text.split()[0][1:]:
                self.unstored_prompts.insert(0, text)
                await self._run_command(text)
                return
            self.unstored_prompts.clear()
            if text.startswith("!") and text[1:].strip():
                await tab.send(p.RunShell(text[1:].strip()))
            else:
                await self.send_prompt(tab, text)
            tab.view.top = None
        except Exception:
            self.composer.put_in_front(text)
            raise

    async def send_prompt(self, tab: Tab, text: str) -> None:
        images, tab.draft.images = tab.draft.images, []
        try:
            await tab.send(p.Prompt(text, images=tuple(images)))
        except BaseException:
            tab.draft.add("", images)
            raise

    async def _run_command(self, text: str) -> None:
        from .slash.table import run

        await run(self, text)

    def on_text_area_changed(self) -> None:
        self.typed_at = time.monotonic() if self.composer.text else self.typed_at
        self.completion.update_options()
        self.after("draft", _DRAFT_SECONDS, self.tabs.save_draft, restart=False)
        self.after("typing", _TYPING_SECONDS, self.tabs.tell_of_typing, restart=False)

    def on_resize(self) -> None:
        self.call_later(self.draw_status)

    def on_descendant_focus(self) -> None:
        self.draw_status()

    def on_transcript_copied(self, event: Transcript.Copied) -> None:
        self.copy(event.text)

    def on_transcript_acted(self, event: Transcript.Acted) -> None:
        self.action_slash(f"/{event.verb} #{event.position}")

    async def action_quit(self) -> None:
        if any(tab.busy or tab.running_jobs for tab in self.tabs.live):
            from .slash.leaving import leave

            await leave(self, "")
        else:
            self.exit()

    def action_slash(self, text: str) -> None:
        self.in_turn(partial(self._run_command, text))

    def action_prefill(self, text: str) -> None:
        if self.composer.text and not self.composer.text.startswith("/"):
            self.action_slash(text)
            return
        self.composer.put(text)
        self.composer.focus()
