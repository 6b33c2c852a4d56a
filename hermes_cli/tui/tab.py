"""One live session in the window, with all that the interface keeps about it."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile

from sessions.errors import HermesError
from sessions.messages import Message, Usage
from tui_gateway import protocol as p
from tui_gateway.client.interface import Client
from tui_gateway.protocol.reports import Gauges, LoadImage, Measure

from .draft import Draft
from .feed import Feed
from .items import Item, notice
from .text.blocks import Text, text_blocks
from .viewport import Viewport

News = p.Event | p.Snapshot | p.Dropped
_WELCOME = "Enter sends · Ctrl+J adds a line · /help lists the rest"


def _is_answer(message: Message) -> bool:
    return message.role == "assistant" and message.status == "success" and not message.tool_calls


def _answers_a_prompt(messages: list[Message]) -> bool:
    """The last message does, and so is no summary, review, `!command` or word on a job's end."""
    if not (messages and _is_answer(messages[-1]) and messages[-1].content.strip()):
        return False
    run = takewhile(lambda message: not _is_answer(message), reversed(messages[:-1]))
    prompt = next((message for message in run if message.role == "user"), None)
    return prompt is not None and not prompt.content.startswith("/review")


class Tab:
    state: p.State

    def __init__(self, client: Client, opened: p.Opened) -> None:
        """Use `open`, which also attaches it."""
        self.id, self.own_folder = opened.session, opened.own_folder
        self.feed = Feed()
        self.view = Viewport(self.feed)
        self.draft = Draft(client)
        self.gauges = Gauges()
        self.finished_unseen = False
        self.usual_mode: p.Approve = "ask"
        """The approval mode to go back to from plan mode."""
        self.plan: p.RunEnded | None = None
        """The run whose answer is on offer as a plan."""
        self.returned: list[p.TextReturned] = []
        """What has come back to the composer since the last prompt."""
        self.watcher: Callable[[Tab, News], None] | None = None
        """Hears all that the tab does, after it."""
        self._client = client
        self._detach: Callable[[], None] = lambda: None
        self._loading = asyncio.Lock()
        self._told_of_typing = False

    @classmethod
    async def open(cls, client: Client, opened: p.Opened) -> "Tab":
        tab = cls(client, opened)
        await tab.attach()
        tab._offer_plan(tab.state.progress.last_run)
        if not tab.status.stored:
            title = Text((("hermes-tui", "bold cyan"),), gap=True)
            tab.feed.add(Item([title, *text_blocks([(_WELCOME, "dim")])]))
        for event in opened.notices:
            tab.feed.add(notice(event.text, event.level))
        return tab

    async def attach(self) -> None:
        self._detach()
        self._detach = await self._client.attach(self.id, self._hear)

    @property
    def status(self) -> p.Status:
        return self.state.status

    @property
    def running(self) -> bool:
        return self.state.running

    @property
    def busy(self) -> bool:
        """A run is under way, or about to be."""
        return self.running or bool(self.status.queue)

    @property
    def used(self) -> bool:
        return self.status.stored or self.running

    @property
    def approvals(self) -> dict[int, p.ApprovalNeeded]:
        return self.state.progress.approvals

    @property
    def needs_answer(self) -> bool:
        return bool(self.approvals or self.state.progress.questions)

    @property
    def running_jobs(self) -> list[p.Job]:
        return [job for job in self.status.jobs if job.running]

    @property
    def retry_in(self) -> float | None:
        """Seconds until its next try at a provider, if it is waiting for one."""
        waiting = self.state.progress.waiting
        if waiting and waiting.seconds:
            return max(waiting.since + waiting.seconds - time.time(), 0)
        return None

    @property
    def last_usage(self) -> Usage:
        last_run = self.state.progress.last_run
        return last_run.usage if last_run else Usage()

    async def send(self, command: p.Command) -> None:
        if isinstance(command, p.Prompt):
            self.plan, self.returned = None, []
        await self._client.send(self.id, command)

    async def attach_images(self, paths: list[str]) -> None:
        """For the next prompt: all of them, or none if one cannot be read."""
        urls = [await self._client.request(LoadImage(self.id, path)) for path in paths]
        self.draft.images += [url for url in urls if url not in self.draft.images]

    async def messages(self) -> list[Message]:
        """The whole branch. A snapshot has only its end, which is all that a first frame needs."""
        async with self._loading:
            while entry := self.state.earlier:
                earlier = await self._client.request(p.GetMessages(entry, session=self.id))
                if self.state.add_earlier(entry, earlier):
                    self.feed.added_earlier(len(earlier))
                    self.view.added_earlier(len(earlier))
        return self.state.messages

    def _hear(self, numbered: p.Numbered) -> None:
        news = numbered.event
        if isinstance(news, p.Snapshot):
            self.state = news.state
            self._start_afresh()
        elif not isinstance(news, p.Dropped):
            self._apply(news)
        if isinstance(news, p.Snapshot | p.StatusChanged | p.BranchChanged | p.RunEnded):
            self._told_of_typing = False
        if self.status.approve != "plan":
            self.usual_mode, self.plan = self.status.approve, None
        elif isinstance(news, p.RunStarted | p.BranchChanged):
            self.plan = None
        elif isinstance(news, p.RunEnded):
            self._offer_plan(news)
        if self.watcher:
            self.watcher(self, news)

    def _offer_plan(self, run: p.RunEnded | None) -> None:
        ready = self.status.approve == "plan" and not self.busy
        if ready and run and run.status == "ok" and _answers_a_prompt(self.state.messages):
            self.plan = run

    def _start_afresh(self) -> None:
        self.feed.route, self.view.top = self.status.route, None
        self.feed.load(self.state.messages, self.state.progress)

    def _apply(self, event: p.Event) -> None:
        self.state.apply(event)
        self.feed.route = self.status.route
        self.feed.apply(event)
        match event:
            case p.RunEnded(status="interrupted"):
                if self.state.messages and self.state.messages[-1].status == "success":
                    self.feed.add(notice("Interrupted."))
            case p.BranchChanged():
                self._start_afresh()
            case p.TextReturned(text, images):
                self.draft.add(text, images)
                self.returned.append(event)

    async def measure(self, *, ask_server: bool = False) -> None:
        """Bring the status line's figures up to date."""
        if not self.status.undecided:
            with suppress(HermesError):
                self.gauges = await self._client.request(Measure(self.id, ask_server))

    async def stop(self, cause: p.Cause) -> None:
        """End its run out of sight, unless that is another process's. Text that was queued is
        kept as its draft."""
        self.watcher = None
        if not self.status.elsewhere:
            await self.interrupt(cause)

    async def interrupt(self, cause: p.Cause) -> None:
        await self.send(p.Interrupt(cause))
        await self._client.request(p.Settle(self.id))

    async def save_draft(self) -> None:
        await self.draft.save(self.id)

    async def tell_of_typing(self) -> None:
        """Called soon after each edit. The session hears of the first one to a prompt."""
        typed = self.draft.prompt_was_typed() and not self._told_of_typing
        if typed and self.watcher and self.status.stored and not self.running:
            self._told_of_typing = True
            with suppress(HermesError):  # Its host may have gone.
                await self.send(p.Typing())

    async def save(self) -> list[str]:
        """Write what the store lacks. Returns the text of whatever it would not take."""
        unsaved = await self._client.request(p.Save(self.id))
        if not await self.draft.save(self.id):
            unsaved.append(self.draft.text + "\n[image]" * len(self.draft.images))
        return unsaved

    async def leave(self) -> None:
        """Stop listening, and leave the draft for the next window."""
        self._detach()
        await self.draft.save(self.id)
        await self.draft.release()

    async def close(self) -> None:
        await self.leave()
        await self._client.request(p.Close(self.id))
