"""The window's live sessions: opening, switching and closing them, and hearing from them."""

import asyncio
import gc
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from sessions.errors import HermesError
from tui_gateway import protocol as p

from . import attention
from .approvals import Approvals
from .chat_window import ChatWindow
from .items import notice
from .tab import News, Tab

_STAYS_OPEN = (
    "This session stays open, because the store cannot be written and some of it is not saved. "
    "Free some space and /close again, or /export it to another disk. Quitting prints the rest."
)


async def restore_draft(tab: Tab) -> None:
    try:
        await tab.draft.restore(tab.id)
    except HermesError as error:
        tab.feed.add(notice(str(error), "error"))


class Tabs:
    def __init__(
        self, window: ChatWindow, first: Tab, ask_for_route: Callable[[p.Question], None]
    ) -> None:
        self._window, self._ask_for_route = window, ask_for_route
        self.live, self.current = [first], first
        self.unsaved: list[str] = []
        """What the store would not take when the window ended."""
        self._unsaved_tabs: list[Tab] = []
        """Those that are being closed, until all of theirs is in the store."""
        self._closing: set[asyncio.Task[None]] = set()
        self.approvals = Approvals(window)

    def start(self) -> None:
        """The widgets are mounted, so the first tab can be drawn."""
        self._context = copy_context()
        self.current.watcher = self._hear
        self._show_draft()

    async def add(self, request: p.Open) -> Tab:
        """The session's tab, which is new unless it had one."""
        client = self._window.client
        opened = await client.request(request)
        tab = next((tab for tab in self.live if tab.id == opened.session), None)
        if tab is None:
            tab = self._watch(await Tab.open(client, opened))
            if tab.status.approve == "plan":
                tab.usual_mode = self.current.usual_mode
        return tab

    def _watch(self, tab: Tab) -> Tab:
        self.live.append(tab)
        tab.watcher = self._hear
        return tab

    async def open(self, request: p.Open) -> bool:
        """Show a session, and return whether it has a new tab. The one that it replaces stays
        live unless it was never used."""
        if request.ref:  # It may be one of those that are closing.
            await self.closed()
        before = list(self.live)
        window, new, old = self._window, await self.add(request), self.current
        if new in before:
            await self.switch_to(new)
            return False
        unused = not old.used
        if unused and not new.used:
            old.draft, new.draft = new.draft, old.draft
            new.draft.text = window.composer.value
            window.composer.clear()
        await self.switch_to(new)
        if unused:
            self.close(old)
        self.preload()
        return True

    async def switch_to(self, tab: Tab) -> None:
        window = self._window
        await restore_draft(tab)
        self.save_draft()
        self.current, tab.finished_unseen = tab, False
        self._show_draft()
        window.composer.focus()
        window.transcript.show(tab.view)
        window.draw_status()
        window.call_later(self.show_approval)

    def _show_draft(self) -> None:
        tab, composer = self.current, self._window.composer
        if tab.draft.text or composer.text:
            composer.put(tab.draft.text)
        self._window.spawn(tab.save_draft)

    def save_draft(self) -> asyncio.Task[None]:
        self.current.draft.text = self._window.composer.value
        return self._window.spawn(self.current.save_draft)

    def tell_of_typing(self) -> asyncio.Task[None]:
        self.current.draft.text = self._window.composer.value
        return self._window.spawn(self.current.tell_of_typing)

    def close(self, tab: Tab, *, discard: bool = False) -> asyncio.Task[None]:
        """A session with text that the store will not take stays open, unless told to `discard`."""
        self.live.remove(tab)
        self._unsaved_tabs.append(tab)
        self._window.draw_status()
        task = self._window.spawn(partial(self._close, tab, discard=discard))
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
        return task

    async def closed(self) -> None:
        """Wait for the sessions that are being closed."""
        if self._closing:
            await asyncio.wait(self._closing)

    async def _close(self, tab: Tab, *, discard: bool) -> None:
        await tab.stop("closed")
        if discard:
            tab.draft.clear()
        unsaved = await tab.save()
        self._unsaved_tabs.remove(tab)
        if unsaved and not discard:
            await self.switch_to(self._watch(tab))
            self._window.tell(_STAYS_OPEN, "error")
        else:
            await tab.close()

    async def close_all(self, cause: p.Cause | None, unsent: list[str]) -> None:
        """Without a `cause` to stop them, runs go on. `unsent` was entered, but its turn never
        came. It joins the draft."""
        self.current.draft.text = self._window.composer.value
        self.current.draft.add("\n\n".join(unsent))
        for tab in self.live:
            tab.watcher = None
        await self._window.cancel_work()
        tabs = [*self.live, *self._unsaved_tabs]
        stops = (tab.stop(cause or "closed") for tab in (tabs if cause else self._unsaved_tabs))
        # The draft does not wait for the runs, which may be slow to stop.
        await asyncio.gather(self.current.save_draft(), *stops)
        for tab in tabs:
            self.unsaved += await tab.save()

    def preload(self) -> None:
        """What the first frame did without: the collector, older messages, and the SDK."""
        tab = self.current
        gc.enable()

        async def preload() -> None:
            with suppress(HermesError):  # It may be closed by now.
                await self._window.client.request(p.Preload(tab.id))
            await self._measure(tab)

        self._window.spawn(partial(self._load, tab))
        self._window.spawn(preload)

    async def _load(self, tab: Tab) -> None:
        await tab.messages()
        self._window.transcript.redraw()

    async def _attach_again(self, tab: Tab, reason: str) -> None:
        await tab.attach()
        tab.feed.add(notice(reason, "warning"))

    def _hear(self, tab: Tab, news: News) -> None:
        # News comes on the client's task, and Textual finds its app in the context.
        self._context.copy().run(self._react, tab, news)

    def _react(self, tab: Tab, news: News) -> None:
        window, here = self._window, tab is self.current
        match news:
            case p.Delta() | p.ToolOutput() | p.SubagentStep():
                if here:
                    window.transcript.redraw_soon()
                return
            case p.Waiting() | p.RunStarted() if here:
                window.flash("")
            case p.TextReturned(text):
                if here:
                    window.composer.put_in_front(text)
                    tab.draft.text = window.composer.value
                window.spawn(tab.save_draft)
            case p.MessageAdded(_, message) if message.role == "user":
                # What was sent is no draft now, and the rest moves from the folder to the session.
                if here:
                    tab.draft.text = window.composer.value
                window.spawn(tab.save_draft)
            case p.ChoiceNeeded(question) if here:
                window.call_later(self._ask_for_route, question)
            case p.ApprovalNeeded() | p.ApprovalSettled() | p.QuestionAsked() | p.QuestionSettled():
                window.call_later(self.show_approval)
            case p.BranchChanged() | p.Snapshot():
                if here:
                    window.transcript.show(tab.view)
                window.spawn(partial(self._load, tab))
                window.call_later(self.show_approval)
            case p.Dropped(reason):
                window.spawn(partial(self._attach_again, tab, reason))
        if tab.plan or self.approvals.dialog:  # A plan comes and goes with the run and the mode.
            window.call_later(self.show_approval)
        if isinstance(news, p.RunEnded | p.ApprovalNeeded | p.QuestionAsked):
            tab.finished_unseen = not here
            if window.settings.ui.bell:
                text = attention.news(tab, news)
                window.spawn(partial(window.alert, text, seen=here and window.watched))
        if isinstance(
            news, p.RunEnded | p.BranchChanged | p.Snapshot | p.StatusChanged | p.MessageAdded
        ):
            delay = 1 if tab.running else 0.05
            measure = partial(window.spawn, partial(self._measure, tab))
            window.after(f"measure {tab.id} {delay}", delay, measure, restart=False)
        # Not at once: nothing is drawn between Enter and the request leaving.
        window.after("draw", 0.012, window.redraw, restart=False)

    async def _measure(self, tab: Tab) -> None:
        await tab.measure()
        self._window.draw_status()
        if tab.last_usage.total_tokens and not (tab.gauges.context_size or tab.running):
            await tab.measure(ask_server=True)
            self._window.draw_status()

    def show_approval(self) -> None:
        self.approvals.show(self.current)
