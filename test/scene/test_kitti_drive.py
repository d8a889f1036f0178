"""What tracking gains and costs on a real drive. Run with `-m slow -s` to see the figures."""

from itertools import pairwise
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from cgs_perception.boxes import overlaps
from cgs_perception.detector import Detector
from cgs_perception.media.datasets import load_dataset
from cgs_perception.media.images import read_image
from cgs_perception.media.listing import in_natural_order
from cgs_perception.scene.tracking import Tracker, track
from cgs_perception.training.candidate_cache import CandidateCache

FOCAL, CENTRE, HEIGHT_M, STEP_NS = 721.54, (609.56, 172.85), 1.65, 10**8
SPOTS = ((62, -0.8), (53, -1.9), (44, 0.1))
"""Each obstacle's distance in the first frame and its offset to the right, in metres."""
STEP_M, NEAREST_M, SIDE_M = 0.9, 7, 0.5


def cut_outs(folder):
    """The largest obstacle of each third of a set that no bundle is trained on, as RGBA."""
    samples = load_dataset(folder).samples
    for third in np.array_split(np.arange(len(samples)), len(SPOTS)):
        things = [(samples[index], box) for index in third for box in samples[index].boxes_xyxy.astype(int)]
        sample, (x0, y0, x1, y1) = max(things, key=lambda thing: min(thing[1][2:] - thing[1][:2]))
        mask = cv2.imread(str(sample.mask_path), cv2.IMREAD_GRAYSCALE) == 1
        yield np.dstack([sample.read(), 255 * mask])[y0:y1, x0:x1].astype(np.float32)


def paste(rgb, sprite, distance_m, right_m):
    """In place; returns the box."""
    scale = FOCAL / distance_m
    height, width = np.round(np.array(sprite.shape[:2]) * SIDE_M * scale / np.sqrt(sprite[..., 0].size)).astype(int)
    x0, y1 = round(CENTRE[0] + right_m * scale - width / 2), round(CENTRE[1] + HEIGHT_M * scale)
    small = cv2.resize(sprite, (int(width), int(height)), interpolation=cv2.INTER_AREA)
    patch, alpha = rgb[y1 - height : y1, x0 : x0 + width], small[..., 3:] / 255
    patch[:] = (patch * (1 - alpha) + small[..., :3] * alpha).round()
    return x0, y1 - height, x0 + width, y1


def approach(frames, sprites):
    """The frames with the obstacles in them, and for each obstacle its (frame, distance, box) while in view."""
    frames, paths = [rgb.copy() for rgb in frames], []
    for sprite, (start_m, right_m) in zip(sprites, SPOTS, strict=True):
        ahead = [(n, start_m - STEP_M * n) for n in range(len(frames)) if start_m - STEP_M * n >= NEAREST_M]
        paths.append([(n, distance, paste(frames[n], sprite, distance, right_m)) for n, distance in ahead])
    return frames, paths


def follow(results, path, iou):
    """A flicker is a frame without a box straight after one with."""
    fits = [overlaps(np.array([box], float), results[n].boxes_xyxy)[0][0] for n, _, box in path]
    hits = [bool(fit.max(initial=0) >= iou) for fit in fits]
    tracked = [(results[n].track_ids, fit) for (n, _, _), fit, hit in zip(path, fits, hits, strict=True) if hit]
    return SimpleNamespace(
        first_m=path[hits.index(True)][1] if any(hits) else 0,
        seen=sum(hits),
        flickers=sum(before and not after for before, after in pairwise(hits)),
        ids=len({ids[fit.argmax()] for ids, fit in tracked if ids is not None}),
    )


def holes(results):
    """Boxes that are there a frame before and a frame after, but not between. Ids play no part."""
    count = 0
    for before, now, after in zip(results, results[1:], results[2:], strict=False):
        first, second = np.nonzero(overlaps(before.boxes_xyxy, after.boxes_xyxy)[0] >= 0.5)
        between = (before.boxes_xyxy[first] + after.boxes_xyxy[second]) / 2
        count += len(set(first[overlaps(between, now.boxes_xyxy)[0].max(1, initial=0) < 0.3].tolist()))
    return count


def tracks_by_origin(results):
    """The kind of each track's first box, for those that pass the thresholds at some time and those that never do."""
    kinds, sure = {}, set()
    for found in results:
        kinds = dict(zip(found.track_ids.tolist(), found.kinds.tolist(), strict=True)) | kinds
        sure.update(found.track_ids[found.confident].tolist())
    return [kinds[key] for key in sure], [kinds[key] for key in kinds.keys() - sure]


@pytest.mark.slow
def test_tracking_loses_no_car_and_flickers_less(shared_data):
    real = Detector.load()
    cache = CandidateCache(real.bundle.network, real.backend)
    detector = Detector(real.bundle, SimpleNamespace(name="cached", run=cache.candidates))

    def both_ways(frames):
        tracker = Tracker()
        tracked = [track(detector, tracker, rgb, n * STEP_NS) for n, rgb in enumerate(frames)]
        return [detector.detect(rgb) for rgb in frames], tracked

    clean = [read_image(path) for path in in_natural_order((shared_data / "kitti_drive/images").iterdir())]
    pasted, paths = approach(clean, cut_outs(shared_data / "obstacles/lost_and_found"))
    results = both_ways(pasted)
    for iou in (0.3, 0.2):  # Far off, an obstacle is 6 px high, and even a sure box on it can fall under 0.3.
        plain, tracked = ([follow(each, path, iou) for path in paths] for each in results)
        for path, without, with_tracks in zip(paths, plain, tracked, strict=True):
            print(f"\nIoU {iou}, from {path[0][1]} m\n  without: {vars(without)}\n  with:    {vars(with_tracks)}")

    clean_plain, clean_tracked = both_ways(clean)
    sure, added = tracks_by_origin(clean_tracked)
    print(f"clean drive, one-frame holes: {holes(clean_plain)} without, {holes(clean_tracked)} with")
    for kind in ("unknown", "known"):
        rates = [np.mean([np.sum(found.kinds == kind) for found in each]) for each in (clean_plain, clean_tracked)]
        print(f"clean drive, {kind}: {sure.count(kind)} tracks, {added.count(kind)} added;", end=" ")
        print(f"boxes a frame {rates[0]:.2f} without, {rates[1]:.2f} with")

    for plain_found, tracked_found in zip(clean_plain, clean_tracked, strict=True):
        cars = [each.boxes_xyxy[each.confident & (each.labels == "car")] for each in (plain_found, tracked_found)]
        np.testing.assert_array_equal(*cars)
    assert sum(each.flickers for each in tracked) <= sum(each.flickers for each in plain)
    assert holes(clean_tracked) < holes(clean_plain)
    assert added.count("unknown") <= 3
