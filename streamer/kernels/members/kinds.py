"""The table of the kinds of compiled member, and the call that has one forecast.

A kind is a named tuple of arrays, which `CompiledMember.parts` returns, and a kernel that forecasts
from it. To add one, give it an entry in each of the three definitions below. The plant is no kind:
a stream has exactly one, which `step` runs itself.
"""

from streamer.arrays import Floats, Ints
from streamer.kernels.jit import kernel
from streamer.kernels.members.neighbours import NO_PAST, forecast_analogs
from streamer.kernels.members.network import NO_NET, forecast_paths
from streamer.kernels.simd.bundle import Bundle, bundle

# An empty member of each kind, so that one compiled form serves streams that have none of it.
KINDS = (NO_NET, NO_PAST)


@kernel
def pack_kinds(networks: Bundle, neighbours: Bundle) -> Bundle:
    """Each is a list of members. As a tuple from Python, they would take a millisecond to type."""
    return bundle((networks, neighbours))


@kernel
def forecast_member(
    members: Bundle, kind: int, place: int, values: Floats, base: int, oldest: int,
    origins: Ints, asked: Ints, plans: Floats, out: Floats,
) -> None:  # fmt: skip
    """Write out[i, k], the member's forecast i from origins[k], if bit i of asked[k] is set."""
    if kind == 0:
        network = members.content[0].content[place].content
        forecast_paths(network, values, base, oldest, origins, asked, plans, out)
    elif kind == 1:
        neighbours = members.content[1].content[place].content
        forecast_analogs(neighbours, values, base, oldest, origins, asked, out)
