"""The Fast DDS profile that the node runs with, unless the vehicle has one of its own. See docs/vehicle.md."""

import os
from pathlib import Path

FAST_DDS_PROFILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_READ_FROM_THE_WORKING_DIRECTORY = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")


def choose_profile() -> None:
    """Call it before ROS 2 is initialised."""
    if any(map(os.environ.get, (*FAST_DDS_PROFILES, "FASTDDS_BUILTIN_TRANSPORTS"))):
        return
    if not any(map(os.path.exists, _READ_FROM_THE_WORKING_DIRECTORY)):
        name = "fastdds_localhost.xml" if os.environ.get("ROS_LOCALHOST_ONLY") == "1" else "fastdds.xml"
        os.environ.update(dict.fromkeys(FAST_DDS_PROFILES, str(Path(__file__).with_name(name))))
