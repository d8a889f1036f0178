import json
import socket
import zipfile

import pytest
from mining.fleet import LEFT, RIGHT, Page, cgs, picture, record
from pycocotools.coco import COCO

from cgs_perception.media.datasets import load_dataset

UNTOUCHED = [("open", 6), ("open", 5), ("open", 3)]


@pytest.fixture
def page(mined):
    return Page(mined)


def test_each_decision_is_saved_at_once_and_can_be_undone_after_a_restart(page, mined):
    cones, barrels, stains = page.ids()
    states = [UNTOUCHED]
    for action, fields, expected in [
        (
            "drop",
            {"records": [page.members(barrels)[0]["id"]]},
            [("open", 6), ("open", 4), ("open", 3), ("dropped", 1)],
        ),
        ("merge", {"groups": [cones, barrels]}, [("open", 10), ("open", 3), ("dropped", 1)]),
        ("background", {"groups": [stains]}, [("open", 10), ("background", 3), ("dropped", 1)]),
    ]:
        page.decide(action, **fields)
        assert page.groups() == Page(mined).groups() == expected
        states.append(expected)
    page = Page(mined)
    for expected in reversed(states[:-1]):
        page.decide("undo")
        assert page.groups() == Page(mined).groups() == expected
    assert "nothing to undo" in page.post("undo").json["error"]


def test_groups_of_one_name_join_and_a_merge_takes_the_name(page):
    cones, barrels, stains = page.ids()
    page.decide("name", groups=[cones], name="misspelt")
    page.decide("undo")
    page.decide("name", groups=[cones], name=" road  works ")
    named = page.decide("name", groups=[barrels], name="Road_Works")
    assert page.groups() == [("road works", 11), ("open", 3)]
    page.decide("merge", groups=[stains, named])
    assert page.groups() == [("road works", 14)]


def test_a_group_can_be_renamed_and_differently_decided_ones_do_not_merge(page):
    cones, barrels, _ = page.ids()
    cones = page.decide("name", groups=[page.decide("name", groups=[cones], name="coen")], name="cone")
    barrels = page.decide("background", groups=[barrels])
    assert "decided differently" in page.post("merge", groups=[cones, barrels]).json["error"]
    assert page.groups() == [("cone", 6), ("background", 5), ("open", 3)]


def test_decisions_outlast_more_mining_and_do_not_cover_what_nobody_saw(page, mined, base, tmp_path):
    page.decide("name", groups=page.ids()[:1], name="cone")
    later = record(tmp_path / "later", [picture(70, cone=RIGHT)])
    assert cgs("mine", later, "--output", mined, "--model", base.path) == 0
    assert Page(mined).groups() == [("cone", 6), ("open", 5), ("open", 3), ("open", 1)]


@pytest.mark.parametrize(
    ("action", "fields", "status"),
    [
        *(("name", {"groups": [0], "name": name}, 400) for name in ("", " _ ", "Unknown", "a\0b", "x" * 65)),
        ("name", {"groups": [99], "name": "cone"}, 400),
        ("name", {"name": "cone"}, 400),
        ("merge", {"groups": [0, 0]}, 400),
        ("drop", {"records": ["absent"]}, 400),
        ("burn", {}, 400),
        ("background", {"groups": [0], "revision": "of an older page"}, 409),
        ("background", {"groups": [0], "headers": {"Origin": "http://elsewhere.invalid"}}, 403),
        ("background", {"groups": [0], "headers": {"Origin": "http://localhost:1"}}, 403),
        ("background", {"groups": [0], "headers": {"Origin": "null"}}, 403),
        ("background", {"groups": [0], "headers": {"Host": "elsewhere.invalid"}}, 400),
    ],
)
def test_a_wrong_or_foreign_request_saves_nothing(page, mined, action, fields, status):
    answer = page.post(action, **fields)
    assert (answer.status_code, list(answer.json)) == (status, ["error"])
    assert page.groups() == UNTOUCHED
    assert not (mined / "decisions").exists()


def test_a_decision_that_cannot_be_written_is_not_applied(page, mined):
    (mined / "decisions").write_text("in the way")
    assert page.post("background", groups=[0]).status_code == 500
    assert page.groups() == UNTOUCHED


def test_only_the_folders_own_pictures_are_served_and_only_under_a_local_name(page, mined, tmp_path):
    frame = f"/frames/{page.members(0)[0]['id']}"
    assert page.client.get(frame).data[:2] == b"\xff\xd8"
    assert "default-src 'self'" in page.client.get("/").headers["Content-Security-Policy"]
    for path in ("/", "/api/groups", frame):
        assert page.client.get(path, headers={"Host": "elsewhere.invalid"}).status_code == 400
    for path in ("/page/../server.py", "/frames/..%2Fmining.json", "/crops/absent"):
        assert page.client.get(path).status_code == 404
    (tmp_path / "private").write_text("private")
    for file in mined.glob("parts/*/frames/*"):
        file.unlink()
        file.symlink_to(tmp_path / "private")
    assert "leaves the mining folder" in page.client.get(frame).json["error"]


def test_a_port_in_use_is_one_line(mined, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert cgs("review", mined, "--no-browser", "--port", taken.getsockname()[1]) == 1
    assert "choose another with --port" in capsys.readouterr().err


def test_the_export_is_coco_in_cvats_layout_and_overwrites_nothing(page, mined, tmp_path, capsys):
    assert cgs("review", mined, "--export", tmp_path / "coco.zip") == 1
    assert "no decision to export" in capsys.readouterr().err
    _, barrels, stains = page.ids()
    page.decide("name", groups=[barrels], name="../fût <b>")
    page.decide("background", groups=[stains])
    assert [cgs("review", mined, "--export", tmp_path / name) for name in ("coco.zip", "coco", "coco")] == [0, 0, 1]
    labels = "annotations/instances_default.json"
    coco, archive = COCO(tmp_path / "coco" / labels), zipfile.ZipFile(tmp_path / "coco.zip")
    assert json.loads(archive.read(labels)) == coco.dataset
    assert {f"images/default/{image['file_name']}" for image in coco.imgs.values()} <= set(archive.namelist())
    assert (len(coco.imgs), coco.cats[1]["name"]) == (8, "../fût <b>")
    assert [box["bbox"] for box in coco.anns.values()] == [[*LEFT[:2], 90, 130]] * 5
    assert all(sample.read().any() for sample in load_dataset(tmp_path / "coco").samples)
