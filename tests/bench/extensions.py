"""What a user adds: guides, skills, commands, agents and MCP servers."""

import sys

from ..support.endpoint import use
from ..tools.test_mcp import BY_HAND
from .front_ends import scripted
from .inputs import END, configure, words
from .timing import command, slash, timed, warmed


@scripted
def definitions(home, size):
    """As many skills, commands and agents, read again at every prompt."""
    for n in range(size):
        text = f"---\nname: n{n}\ndescription: {words(30)}\ntools: Read, Grep\n---\n{words(400)}\n"
        for file in (f"skills/n{n}/SKILL.md", f"commands/c{n}.md", f"agents/n{n}.md"):
            home.write(f".claude/{file}", text)
    yield [use("skill", name="n1")]


def custom_commands(home, size):
    for n in range(size):
        home.write(f".claude/commands/c{n}.md", f"---\ndescription: about{n}.\n---\nDo $1\n")
    with warmed(home) as terminal:
        yield "listed, ms", timed(terminal, "/c1", "about1.") * 1000
        yield "a key, ms", timed(terminal, "2", "│ /c12") * 1000
        yield "run, ms", slash(terminal, "", END) * 1000
    yield "-p, s", command(home, "-p", "/c12 it", times=1)[0]


@scripted
def guides(home, size):
    """The model reads a file in each folder that has one."""
    for n in range(size):
        home.write(f"part{n}/CLAUDE.md", f"{words(100)}\n@more.md\n")
        home.write(f"part{n}/more.md", words(100))
    yield [use("read_file", path=f"part{n}/more.md") for n in range(size)]


_MANY_TOOLS = """
fields = {f"field{n}": {"type": "string", "description": "What it is for. " * 5} for n in range(8)}
schema = {"type": "object", "properties": fields}
tools = [{"name": f"t{n}", "inputSchema": schema} for n in range(%d)]
"""


@scripted
def mcp_tools(home, size):
    """Ten calls."""
    listing = '[{"name": "do", "inputSchema": {"type": "object"}}]'
    server = [sys.executable, "-c", _MANY_TOOLS % size + BY_HAND.replace(listing, "tools")]
    configure(home, agent={"approve": "all"}, mcp_servers={"s": {"command": server}})
    yield [use(f"mcp__s__t{n}", field1="x") for n in range(10)]


SCENARIOS = {
    "skills": ("Skills, commands and agents, each", 30, definitions),
    "custom": ("Custom commands", 30, custom_commands),
    "guides": ("Folders with a guide", 13, guides),
    "mcptools": ("MCP tools", 70, mcp_tools),
}
