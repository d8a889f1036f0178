import pytest
from ros.harness import ROOT

from cgs_perception.bundle import Bundle
from cgs_perception.detections import Detections
from cgs_perception.errors import InputError
from cgs_perception.ros.label_map import LabelMap

SHIPPED = ROOT / "config/autoware_labels.yaml"
STREET = Detections.from_records(
    [
        {"kind": kind, "label": label, "score": 0.9, "box": box}
        for kind, label, box in [
            ("known", "person", [0, 0, 40, 100]),
            ("known", "backpack", [5, 20, 30, 50]),
            ("known", "car", [100, 50, 200, 100]),
            ("known", "dog", [220, 80, 250, 100]),
            ("known", "traffic light", [300, 0, 310, 30]),
            ("taught", "scooter", [320, 60, 340, 100]),
            ("unknown", "unknown", [400, 90, 410, 100]),
        ]
    ]
)


def selected(path, *, beside):
    found, labels = LabelMap(path, beside=beside).select(STREET)
    return dict(zip(found.labels.tolist(), labels.tolist(), strict=True))


def test_what_is_on_the_ground_without_a_mapping_goes_out_as_unknown():
    assert selected(SHIPPED, beside=False) == {"person": 7, "car": 1, "dog": 0, "scooter": 0, "unknown": 0}
    assert selected(SHIPPED, beside=True) == {"dog": 0, "scooter": 0, "unknown": 0}


def test_a_class_can_be_left_out_and_a_taught_one_is_named_only_in_place_of_autowares_detector(tmp_path):
    file = tmp_path / "map.yaml"
    file.write_bytes("\ufeffPerson: Pedestrian\r\nCAR: CAR\r\ndog: ignore\r\nscooter: MOTORCYCLE\r\n".encode())
    assert selected(file, beside=False) == {"person": 7, "car": 1, "scooter": 5, "unknown": 0}
    assert selected(file, beside=True) == {"scooter": 0, "unknown": 0}


def test_the_shipped_map_suits_the_shipped_bundle():
    LabelMap(SHIPPED, beside=True).check_classes([*filter(None, Bundle.load().manifest.labels)])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "maps no class"),
        ("- car", "maps no class"),
        ("cra: CAR", "maps 'cra', which is not a class"),
        ("dog: BEAST", "maps 'dog' to 'BEAST': choose from UNKNOWN, CAR"),
        ("car:", "maps 'car' to None"),
        ("car: CAR\ncar: BUS", 'duplicate key "car"'),
        ("car: CAR\nCar: BUS", "maps 'Car' twice"),
        ("car: 2024-13-01", "month must be"),
        ("unknown: IGNORE", "always goes out as UNKNOWN"),
        ("car: [", "line 1"),
        (None, "No such file"),
    ],
)
def test_a_map_that_would_lose_boxes_is_refused_in_one_line(tmp_path, text, reason):
    if text is not None:
        (tmp_path / "map.yaml").write_text(text)
    with pytest.raises(InputError, match=reason) as refusal:
        LabelMap(tmp_path / "map.yaml", beside=True).check_classes(["car", "dog"])
    assert "\n" not in str(refusal.value)
