"""Keeps a run's faulty frames on this machine, unless its scenario names a domain."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cgs_perception.errors import InputError
from cgs_perception.ros.hil.scenario import Scenario
from cgs_perception.ros.transport import FAST_DDS_PROFILES

logger = logging.getLogger(__name__)

_MAY_NAME_PEERS = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_LOCALHOST_ONLY",
    "FASTDDS_ENVIRONMENT_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "CYCLONEDDS_URI",
    "ZENOH_SESSION_CONFIG_URI",
    *FAST_DDS_PROFILES,
)


@contextmanager
def network_of(scenario: Scenario) -> Iterator[None]:
    """The environment that ROS 2 must be started in."""
    changes: dict[str, str | None] = {}
    if scenario.domain is None:
        changes |= dict.fromkeys(_MAY_NAME_PEERS)
        changes |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "SKIP_DEFAULT_XML_FILE": "1"}
        if os.environ.get("ROS_DISTRO") == "humble":
            changes["ROS_LOCALHOST_ONLY"] = "1"
    for file, names in (
        (scenario.fastdds_profile, FAST_DDS_PROFILES),
        (scenario.cyclonedds_profile, ("CYCLONEDDS_URI",)),
    ):
        if file is not None:
            if not Path(file).is_file():
                raise InputError(f"{file}: no such DDS profile")
            changes |= dict.fromkeys(names, str(Path(file).resolve()))
    if changes.get("ROS_LOCALHOST_ONLY") and scenario.fastdds_profile:
        logger.warning("left out %s: on Humble, its transports would reach beyond localhost", scenario.fastdds_profile)
        changes |= dict.fromkeys(FAST_DDS_PROFILES)
    before = {name: os.environ.get(name) for name in changes}
    _apply(changes)
    try:
        yield
    finally:
        _apply(before)


def _apply(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
