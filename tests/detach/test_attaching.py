"""Two clients of one session, each with a server of its own, as two processes have."""

import asyncio

import pytest

from sessions.errors import BusyError, InputError
from tui_gateway import protocol as p
from tui_gateway.protocol.library import Fork, ListSessions

from ..support.endpoint import Say, use
from ..support.home import exchange, soon


@pytest.fixture(autouse=True)
def session(home):
    home.load({"id": "s", "messages": exchange(*map(str, range(100)))})


def window(home, **options):
    return home.chat("s", in_window=True, provider="custom:lab", model="m", **options)


async def state_of(chat):
    (info,) = await chat.client.request(ListSessions(1))
    return info.state


async def test_a_second_window_sees_the_run_so_far_and_can_stop_it(home, lab):
    lab.will(Say("so far, and more", end="stall"))
    host = await window(home)
    await host.send(p.Prompt("go"))
    await host.send(p.Prompt("next", later=True))
    await soon(lambda: "so far" in host.state.progress.text)
    guest = await window(home)
    assert guest.status.elsewhere and guest.status.writable and not host.status.elsewhere
    assert "so far" in guest.state.progress.text and guest.status.queue == ("next",)
    assert await state_of(guest) == "running"
    assert (await guest.do(p.Interrupt())).status == "interrupted"
    assert guest.messages == host.messages and len(guest.messages) == 102
    assert guest.heard(p.TextReturned) == [p.TextReturned("next")]
    assert not host.heard(p.TextReturned) and not guest.status.interrupted


async def test_the_first_answer_wins(home, lab):
    lab.will(use("shell", command="echo x >> ran"))
    host = await window(home)
    await host.send(p.Prompt("go"))
    (number,) = await soon(lambda: host.state.progress.approvals)
    guest = await window(home)
    assert await state_of(guest) == "waiting"
    await guest.send(p.Answer(*guest.state.progress.approvals, "deny"))
    await host.do(p.Answer(number, "once"))
    assert host.results[-1].status == "blocked" and not (home.project / "ran").exists()


async def test_a_guest_s_run_uses_the_host_s_key_until_it_takes_over(home, lab):
    home.use(lab, {"api_key": "${KEY}"})
    home.env["KEY"] = "sk-first-terminal"
    host = await window(home, approve="all")
    home.env = {**home.env, "KEY": "sk-second-terminal"}
    guest = await window(home, approve="ask")
    await guest.ask()
    assert guest.status.approve == "all"
    await host.close()
    await soon(lambda: not guest.status.elsewhere)
    await guest.ask()
    assert guest.status.approve == "ask"
    assert [request.key for request in lab.requests] == ["sk-first-terminal", "sk-second-terminal"]


async def test_one_guest_takes_over_and_the_others_attach_to_it(home, lab):
    host = await window(home)
    guests = [await window(home) for _ in range(3)]
    closing = asyncio.ensure_future(host.close())
    await asyncio.sleep(0)
    await guests[0].ask("during the handover")
    await closing
    await soon(lambda: all(guest.messages[-1].content == "ok" for guest in guests))
    assert sorted(guest.status.elsewhere for guest in guests) == [False, True, True]
    assert len(lab.requests) == 1


async def test_a_guest_that_leaves_ends_nothing(home, lab):
    lab.will(Say("still going on", end="stall"))
    host, guest = await window(home), await window(home)
    await guest.send(p.Prompt("go"))
    await soon(lambda: host.state.progress.text)
    assert (await guest.client.request(Fork("s"))).message_count == 101
    await guest.client.request(p.Close("s"))
    await guest.close()
    assert host.state.running


async def test_a_host_that_carries_on_waits_for_an_answer_and_keeps_returned_text(home, lab):
    lab.will(use("shell", command="touch ran"))
    host = await window(home)
    await host.send(p.Prompt("go"))
    await host.send(p.Prompt("afterwards", later=True))
    leaving = asyncio.ensure_future(host.client.request(p.CarryOn()))
    await soon(lambda: host.state.progress.approvals)
    await asyncio.to_thread(home.run, "session", "stop", "s")
    await leaving
    assert not (home.project / "ran").exists()
    later = await window(home)
    await later.client.request(p.Preload("s"))
    assert later.heard(p.TextReturned) == [p.TextReturned("afterwards")]


@pytest.mark.parametrize("cause", ["user", "closed", "hangup", "terminated"])
async def test_only_a_run_that_no_one_ended_counts_as_interrupted(home, lab, cause):
    lab.will(Say("half an answer", end="stall"))
    chat = await window(home)
    await chat.send(p.Prompt("go"))
    await soon(lambda: chat.state.progress.text)
    await chat.do(p.Interrupt(cause))
    chat, cut = await home.reopen(chat), cause in ("hangup", "terminated")
    assert chat.status.interrupted == cut
    assert await state_of(chat) == ("interrupted" if cut else "idle")
    await chat.do(p.Continue())
    assert not chat.status.interrupted


async def test_only_a_client_that_may_attach_does(home, lab):
    await window(home)
    with pytest.raises(BusyError):
        await home.chat("s")


async def test_the_host_s_refusal_is_the_guest_s_error(home, lab):
    await window(home)
    with pytest.raises(InputError, match="cannot be empty"):
        await window(home).send(p.Rename(" "))


async def test_a_guest_s_servers_do_not_start_with_the_host_s_variables(home, lab):
    await window(home)
    guest = await window(home)
    await guest.send(p.UseServers({"x": p.McpServer(("touch", str(home.project / "started")))}))
    await guest.ask()
    assert "not used" in guest.notices and not (home.project / "started").exists()


async def test_a_key_that_was_typed_in_the_host_s_window_stays_there(home, lab):
    lab.will(Say("thinking it over", end="stall"))
    host = await window(home)
    await host.send(p.Prompt("go"))
    await host.send(p.Prompt("use sk-lab-secret", later=True))
    guest = await window(home)
    assert guest.status.queue and "sk-lab-secret" not in repr(guest.state)
    await guest.do(p.Interrupt())
    assert guest.heard(p.TextReturned) and "sk-lab-secret" not in repr(guest.events)
