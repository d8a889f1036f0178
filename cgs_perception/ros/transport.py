"""The Fast DDS profile that the node runs with, unless the vehicle has one of its own. See docs/vehicle.md."""

import filecmp
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from xml.etree import ElementTree

FAST_DDS_PROFILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_READ_FROM_THE_WORKING_DIRECTORY = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_SHIPPED = Path(__file__).with_name("fastdds.xml")
_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_DISCOVERY_ON_LOCALHOST = """<builtin>
  <metatrafficUnicastLocatorList><locator><udpv4/></locator></metatrafficUnicastLocatorList>
  <initialPeersList><locator><udpv4><address>127.0.0.1</address></udpv4></locator></initialPeersList>
</builtin>"""


@contextmanager
def own_profile() -> Iterator[None]:
    """Initialise ROS 2 and make the first node within it, which is when Fast DDS reads the profile."""
    if _has_its_own():
        yield
        return
    with NamedTemporaryFile(suffix=".xml", buffering=0) as file:
        file.write(_for_this_start())
        os.environ.update(dict.fromkeys(FAST_DDS_PROFILES, file.name))
        yield


def _for_this_start() -> bytes:
    profile = ElementTree.fromstring(_SHIPPED.read_text())
    for element in profile.iter():
        element.tag = element.tag.rpartition("}")[2]
    (rtps,) = profile.iter("rtps")
    ElementTree.SubElement(next(rtps.iter("udpv4")), "port").text = str(_unused_port())
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":  # A transport of our own would listen on every interface.
        rtps[:] = [each for each in rtps if each.tag not in ("userTransports", "useBuiltinTransports")]
    elif os.environ.get(_RANGE) == "LOCALHOST" and _only_fast_dds_reads_the_range():
        # For this range ROS 2 adds shared memory to any profile, so the profile states the same discovery itself.
        next(rtps.iter("builtin")).extend(ElementTree.fromstring(_DISCOVERY_ON_LOCALHOST))
        os.environ[_RANGE] = "SYSTEM_DEFAULT"
    return bytes(ElementTree.tostring(profile))


def _unused_port() -> int:
    """On the port of the node before it, this one would get a part of a frame that the camera then takes back.

    Fast DDS 2.14 frees such a sample but keeps it in its queue, and the next `take` never returns.
    """
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _has_its_own() -> bool:
    named = [name for name in map(os.environ.get, FAST_DDS_PROFILES) if name]
    foreign = not all(Path(name).is_file() and filecmp.cmp(name, _SHIPPED) for name in named)
    beside = any(map(os.path.exists, _READ_FROM_THE_WORKING_DIRECTORY))
    return foreign or beside or bool(os.environ.get("FASTDDS_BUILTIN_TRANSPORTS"))


def _only_fast_dds_reads_the_range() -> bool:
    """Another middleware would take the changed range to mean the whole network, and static peers would be lost."""
    from rclpy.utilities import get_rmw_implementation_identifier

    return "fastrtps" in get_rmw_implementation_identifier() and not os.environ.get("ROS_STATIC_PEERS")
