"""Diffs, patches and rule checks give the same answers on large inputs as on small ones."""

import difflib
import re
import shlex

from hypothesis import given
from hypothesis import strategies as st

from tui_gateway import protocol as p
from tui_gateway.policy import commands
from tui_gateway.tools import line_diff, loose

from ..support.endpoint import use

LINES = [f"line {n}" if n % 3 else "" for n in range(9000)]


def applied(old, hunks):
    new, at = [], 0
    for line in hunks:
        if header := re.fullmatch(r"@@ -(\d+)(,0)?\S* \+(\d+)(,0)?\S* @@", line):
            start = int(header[1]) - (not header[2])
            new, at = new + old[at:start], start
            assert len(new) == int(header[3]) - (not header[4])
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        if line[0] != "-":
            new.append(line[1:])
    return new + old[at:]


@given(
    st.lists(
        st.tuples(st.integers(0, 400), st.integers(0, 9), st.integers(0, 400), st.integers(0, 9))
    )
)
def test_the_diff_of_a_long_file_makes_the_new_one_of_the_old(moves):
    old, new = LINES[:400], LINES[:400]
    for at, removed, source, added in moves:
        new[at : at + removed] = LINES[source : source + added]
    assert applied(old, line_diff.hunks(old, new)) == new


@given(st.lists(st.integers(0, 29), unique=True))
def test_a_short_diff_reads_as_difflib_s(changed):
    old = [f"line {n}" for n in range(30)]
    new = [
        f"new {n}" if n in changed else line for n, line in enumerate(old) if n + 15 not in changed
    ]
    assert line_diff.hunks(old, new) == list(difflib.unified_diff(old, new, lineterm=""))[2:]


async def test_edits_far_apart_in_a_long_file_count_only_their_own_lines(home, lab):
    home.write("f", "\n".join(LINES))
    edits = [{"old": f"line {n}\n", "new": f"changed {n}\n"} for n in (10, 8990)]
    lab.will(use("edit_file", path="f", edits=edits), "done")
    chat = await home.chat(approve="all")
    assert (await chat.ask()).changes == (p.FileChange("f", 2, 2),)
    assert "changed 8990" in chat.results[0].content and len(chat.results[0].diff) < 300


async def test_a_patch_of_many_hunks_goes_through_the_file_once(home, lab, monkeypatch):
    plain, read = loose._TOKEN, []

    class Counting:
        def findall(self, line):
            read.append(line)
            return plain.findall(line)

    monkeypatch.setattr(loose, "_TOKEN", Counting())
    file = home.write("f", "\n".join(LINES))
    hunks = "".join(f"@@ line {n}\n-line  {n + 1}\n+changed\n" for n in range(1, 9000, 300))
    patch = f"*** Begin Patch\n*** Update File: f\n{hunks}*** End Patch"
    lab.will(use("apply_patch", patch=patch), "done")
    await home.chat(approve="all").ask()
    assert file.read_text().count("changed") == 30 and len(read) < 2 * len(LINES)


@given(st.text(" \t\r\n\x0b\xa0a#$*é"))
def test_words_without_quotes_are_split_as_shlex_does(text):
    assert commands.split(text) == shlex.split(text)
