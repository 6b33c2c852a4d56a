"""Every scenario by name, with its title and its smaller size.

A scenario takes a fresh home and a size, and yields (figure, value) pairs.
"""

from . import calls, changes, extensions, history, live, replies, stored

SCENARIOS = {
    name: scenario
    for topic in (replies, calls, changes, extensions, history, stored, live)
    for name, scenario in topic.SCENARIOS.items()
}
