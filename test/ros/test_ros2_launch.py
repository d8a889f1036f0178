"""The launch file under the real `launch_testing`, with the default model."""

import sys
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from skimage import data

from cgs_perception.media.bag_writer import Shot, write_bag
from cgs_perception.media.frames import SourceFrame

try:
    from launch.actions import IncludeLaunchDescription
    from launch.launch_description_sources import PythonLaunchDescriptionSource
    from launch_testing import post_shutdown_test
    from launch_testing.actions import ReadyToTest
    from launch_testing.asserts import assertExitCodes

    from launch import LaunchDescription
except ImportError:
    pytest.skip("launch_testing comes only with a full ROS 2", allow_module_level=True)

LAUNCH_FILE = Path(__file__).parents[2] / "launch/detector.launch.py"


@pytest.mark.launch_test
def generate_test_description():
    folder = TemporaryDirectory()
    bag = Path(folder.name) / "bag"
    write_bag(bag, [Shot(SourceFrame(bag, 0, data.astronaut()))])
    arguments = {"python": sys.executable, "backend": "cpu", "bag": str(bag), "image": "/launch_test/image"}
    arguments |= {"sigterm_timeout": "120", "sigkill_timeout": "120"}  # A loaded machine needs over 5 s to stop.
    source = PythonLaunchDescriptionSource(str(LAUNCH_FILE))
    detector = IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return LaunchDescription([detector, ReadyToTest()]), {"folder": folder}


class TestWhileRunning(unittest.TestCase):
    def test_the_launch_line_alone_gives_detections(self, proc_output, proc_info):
        proc_output.assertWaitFor("back end cpu", timeout=900)
        proc_output.assertWaitFor("playing to /launch_test/image", timeout=120)
        proc_output.assertWaitFor("1 sent, 1 answered", timeout=120)
        proc_info.assertWaitForShutdown("replay", timeout=120)


@post_shutdown_test()
class TestAfterShutdown(unittest.TestCase):
    def test_every_process_ended_cleanly(self, proc_info):
        assertExitCodes(proc_info)
