"""The chat window under Textual's pilot."""

from contextlib import asynccontextmanager

from textual import events

from hermes_cli.tui.app import ChatApp
from tui_gateway.providers.identity import Choice

from ..support.home import soon


class Ui:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def text(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips)

    async def see(self, text, present=True):
        try:
            await soon(lambda: (text in self.text) == present, 15)
        except TimeoutError:
            raise AssertionError(
                f"{text!r} is {'not ' * present}on:\n{self.text}"
            ) from self.app.failure

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def enter(self, text):
        await self.paste(text)
        await self.press("enter")

    async def ask(self, text):
        await self.enter(text)
        await self.app.tab.session.settled()
        await self.see("Esc interrupts\n", False)

    def where(self, text):
        y, line = next((y, line) for y, line in enumerate(self.text.split("\n")) if text in line)
        return line.index(text), y


@asynccontextmanager
async def window(home, ref=None, size=(80, 24), approve=None):
    server = home.server()
    row = server.store.find(ref) if ref else None
    app = ChatApp(
        server,
        server.open(home.project, row, Choice(), approve, may_only_read=True),
    )
    async with app.run_test(size=size) as pilot:
        await pilot.pause()
        yield Ui(app, pilot)
