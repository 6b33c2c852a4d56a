import asyncio
import json

from tui_gateway.wire.bodies import Bodies
from tui_gateway.wire.pieces import chunks
from tui_gateway.wire.transport import WIRES


async def sent(request, bodies):
    """The bytes that the server would get."""
    pieces, _ = await bodies.make(WIRES[request.route.api_mode], request)
    data = b"".join(chunks(pieces))
    assert len(data) == sum(map(len, pieces))
    return data


def body_of(request):
    return json.loads(asyncio.run(sent(request, Bodies())))
