"""The whole loop: mine a bag, name its groups, teach, compare, and swap the bundle into a running node."""

import sys
from collections import Counter

import numpy as np
import pytest
from mining import fleet
from ros.harness import INSTALLED, ROOT, boxes, raw
from small_bundles import write_bundle

from cgs_perception.boxes import overlaps
from cgs_perception.cli.main import main
from cgs_perception.evaluation.matching import match
from cgs_perception.media.datasets import load_dataset
from cgs_perception.ros import topics

PATIENT = {"allow_bundle_swap": "true", "deadline_s": 600, "silence_s": 600, "hang_s": 600}


def swap(rig, bundle):
    rig.listen(topics.VISION_INFO)
    assert rig.set(bundle=str(bundle)).successful
    rig.wait(lambda: any(each.database_location == str(bundle) for each in rig.heard[topics.VISION_INFO]))


def test_what_was_mined_and_named_comes_out_of_a_running_node(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("CGS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "test"), prepend=":")
    old, new, mined = write_bundle(tmp_path / "old", input_size=fleet.SIZE).path, tmp_path / "new", tmp_path / "mined"
    rig.start([sys.executable, "-m", "mining.fleet"], bundle=old, **PATIENT)
    bags = fleet.record_fleet(tmp_path / "bags")
    assert fleet.cgs("mine", bags, "--output", mined, "--model", old) == 0
    page = fleet.Page(mined)
    cones, _, stains = page.ids()
    page.decide("name", groups=[cones], name="traffic cone")
    page.decide("background", groups=[stains])
    assert fleet.cgs("teach", mined, "--background", "--model", old, "--output", new) == 0
    assert fleet.cgs("compare", old, new, bags, "--output", tmp_path / "changes", "--max-lost", 3 / 15) == 0

    def labels(seed):
        unseen = fleet.picture(seed, cone=(200, 150, 280, 270), stain=(20, 200, 120, 260), car=(380, 40, 480, 100))
        return sorted(label for label, _, _ in boxes(rig.ask(raw(unseen))))

    assert labels(100) == ["car", "unknown", "unknown"]
    swap(rig, new)
    assert labels(101) == ["car", "traffic cone"]


def labelled_groups(page, dataset):
    """Each group's id, and for each of its records the label of the object that it is on, or None."""
    pages = range(page.listing()["pages"])
    groups = [each["id"] for n in pages for each in page.client.get(f"/api/groups?page={n}").json["groups"]]
    members = {}
    for group in groups:
        pages = range(page.client.get(f"/api/groups/{group}").json["pages"])
        members[group] = [
            each for n in pages for each in page.client.get(f"/api/groups/{group}?page={n}").json["records"]
        ]
    records = sorted((each for group in members.values() for each in group), key=lambda each: -each["score"])
    for frame, sample in enumerate(dataset.samples):
        here = [each for each in records if each["frame"] == frame]
        iou = overlaps(np.array([each["box"] for each in here]).reshape(-1, 4), sample.boxes_xyxy)[0]
        for record, column in zip(here, match(iou), strict=True):
            record["truth"] = dataset.categories[sample.category_ids[column]].name if column >= 0 else None
    return dict(sorted(members.items(), key=lambda group: -len(group[1])))


@pytest.mark.slow
def test_real_objects_are_grouped_named_and_then_recognised_in_unseen_images(rig, shared_data, tmp_path):
    support, mined, new = shared_data / "new_classes/support", tmp_path / "mined", tmp_path / "new"
    assert main(["bag", str(support), str(tmp_path / "bag"), "--compressed"]) == 0
    assert main(["mine", str(tmp_path / "bag"), "--output", str(mined)]) == 0
    page = fleet.Page(mined)
    groups = labelled_groups(page, load_dataset(support))
    labels = {key: Counter(each["truth"] for each in members if each["truth"]) for key, members in groups.items()}
    largest = [key for key in list(groups)[:12] if labels[key]]
    held = sum(labels[key].total() for key in largest)
    coverage = held / sum(counts.total() for counts in labels.values())
    purity = sum(max(labels[key].values()) for key in largest) / held
    print(f"coverage {coverage:.2f}, purity {purity:.2f}", [(len(groups[key]), dict(labels[key])) for key in largest])
    assert coverage >= 0.6
    assert purity >= 0.8

    name = "traffic_cone"
    cones = [key for key in largest if labels[key].most_common(1)[0][0] == name]
    if strays := [each["id"] for key in cones for each in groups[key] if each["truth"] != name]:
        page.decide("drop", records=strays)
    page.decide("name", groups=cones, name=name)
    assert main(["teach", str(mined), "--output", str(new)]) == 0
    rig.start(INSTALLED, **PATIENT).camera()
    swap(rig, new)
    val = load_dataset(shared_data / "new_classes/val")
    (category,) = (key for key, each in val.categories.items() if each.name == name)
    hits = 0
    for sample in [each for each in val.samples if category in each.category_ids][:10]:
        named = np.array([box for label, _, box in boxes(rig.ask(raw(sample.read()))) if label == name]).reshape(-1, 4)
        hits += overlaps(named, sample.boxes_xyxy[sample.category_ids == category])[0].max(initial=0) >= 0.5
    print(f"a cone came out under its name in {hits} of 10 unseen images")
    assert hits >= 6
