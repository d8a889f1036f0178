"""A 1080p camera at 30 Hz into the node with an instant back end. `scripts/bench-node` runs it."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from time import monotonic

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from ros.harness import DEADLINE_S, INSTANT, raw, scene

from cgs_perception.ros import topics
from cgs_perception.ros.messages import stamp_of

RATE_HZ, WARM_UP_FRAMES = 30, 30
TARGETS_MS = {50: 8, 99: 15}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--encoding", choices=("bgr8", "rgb8"), default="bgr8")
    parser.add_argument("--best-effort", action="store_true", help="the camera's QoS; reliable by default")
    args = parser.parse_args()
    frames = max(round(args.seconds * RATE_HZ), 1)
    with subprocess.Popen(INSTANT) as node:
        try:
            latencies_ms, boxes, cpu_s = measure(node, frames, args.encoding, not args.best_effort)
        finally:
            node.terminate()
    print(f"1920x1080 {args.encoding} at {RATE_HZ} Hz, {np.mean(boxes):g} boxes a frame, load {os.getloadavg()[0]:.1f}")
    print(f"answered: {len(latencies_ms)} of {frames}; the node's CPU time: {1000 * cpu_s / frames:.1f} ms a frame")
    met = len(latencies_ms) == frames
    for percentile, target in TARGETS_MS.items():
        measured = np.percentile(latencies_ms, percentile)
        met &= measured <= target
        print(f"p{percentile}: {measured:.1f} ms (target {target})")
    return 0 if met else 1


def measure(process, frames, encoding, reliable):
    rclpy.init(args=[])
    node = rclpy.create_node("camera", start_parameter_services=False)
    executor, sent, answers = SingleThreadedExecutor(), {}, {}
    executor.add_node(node)
    camera = topics.IMAGE._replace(reliable=reliable).advertise(node)

    def hear(array):
        answers[stamp_of(array)] = monotonic(), len(array.detections)

    node.create_subscription(topics.DETECTIONS.type, "/cgs_detector/detections", hear, topics.DETECTIONS.qos)
    image = raw(scene(1080, 1920), encoding)

    def spin_until(time_s):
        while (left_s := time_s - monotonic()) > 0:
            executor.spin_once(left_s)

    def play(count):
        start_s = monotonic()
        for tick in range(1, count + 1):
            image.header.stamp.sec, image.header.stamp.nanosec = divmod((len(sent) + 1) * 10**9 // RATE_HZ, 10**9)
            image.data[1] = len(sent) % 256  # Or the camera would be frozen.
            sent[stamp_of(image)] = monotonic()
            camera.publish(image)
            spin_until(start_s + tick / RATE_HZ)

    deadline_s = monotonic() + DEADLINE_S
    while len(answers) < WARM_UP_FRAMES:
        if process.poll() is not None or monotonic() > deadline_s:
            sys.exit("the node does not answer")
        play(1) if camera.get_subscription_count() else spin_until(monotonic() + 0.1)
    warm_up, before_s = len(sent), cpu_time_s(process.pid)
    play(frames)
    cpu_s = cpu_time_s(process.pid) - before_s
    spin_until(monotonic() + 0.5)
    answered = [key for key in list(sent)[warm_up:] if key in answers]
    return [1000 * (answers[key][0] - sent[key]) for key in answered], [answers[key][1] for key in answered], cpu_s


def cpu_time_s(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    sys.exit(main())
