import os
import subprocess
from contextlib import closing

import pytest
import rclpy
from rclpy.signals import SignalHandlerOptions
from ros.harness import ROOT, Rig


def pytest_configure():
    """Localhost and a domain of our own, also when pytest is run by hand. A fixture would not reach a launch test."""
    listing = subprocess.check_output([ROOT / "scripts/isolated", "env", "-0"], text=True)
    isolated = dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
    for name in os.environ.keys() - isolated.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in isolated.items() if name.startswith("ROS_")})


@pytest.fixture(scope="session", autouse=True)
def ros_context(tmp_path_factory):
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros_log"))
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    # Destroying a process's last node deletes its DDS participant, which can crash just after a peer was killed.
    anchor = rclpy.create_node(f"anchor_{os.getpid()}", start_parameter_services=False)
    yield
    anchor.destroy_node()
    rclpy.shutdown()


@pytest.fixture
def rig(tmp_path, request):
    """An indirect parameter names its cameras."""
    with closing(Rig(tmp_path, getattr(request, "param", [""]))) as rig:
        yield rig


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A scripted node that the module's tests share."""
    with closing(Rig(tmp_path_factory.mktemp("node"))) as rig:
        yield rig.start()
