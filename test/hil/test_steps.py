import pytest
from labelled import picture, save_picture

from cgs_perception.errors import InputError
from cgs_perception.media import bags
from cgs_perception.media.encodings import decode_compressed
from cgs_perception.media.videos import write_video
from cgs_perception.ros.hil.feed import open_feed
from cgs_perception.ros.hil.scenario import Scenario
from cgs_perception.ros.hil.steps import steps
from cgs_perception.ros.serialised import restamped, stamp_of_bytes


@pytest.fixture
def drive(tmp_path):
    for number in range(3):
        save_picture(tmp_path / f"drive/{number}.png", seed=number)
    return tmp_path / "drive"


def planned(source, errors=None, **fields):
    scenario = Scenario.model_validate({"source": str(source), **fields})
    return list(steps(scenario, open_feed(scenario), ([] if errors is None else errors).append))


def gaps_ms(plan):
    return [step.shot.step_ns // 10**6 for step in plan]


def test_stills_are_stamped_far_apart_and_a_looped_sequence_does_not_run_into_itself(drive, tmp_path):
    assert gaps_ms(planned(drive)) == [2000] * 3
    assert gaps_ms(planned(drive, sequence=True, rate_hz=20, frames=5)) == [2000, 50, 50, 2000, 50]
    with write_video(tmp_path / "a.mp4", 25) as add:
        add(picture())
        add(picture())
    assert gaps_ms(planned(tmp_path / "a.mp4")) == [2000, 40]


def test_faults_add_their_own_images_and_cost_the_source_none(drive):
    faults = [
        {"kind": "corrupt", "at_frame": 1, "frames": 1},
        {"kind": "black", "at_frame": 2, "seconds": 0.1},
        {"kind": "frozen", "at_frame": 3, "seconds": 0.2},
    ]
    plan = planned(drive, frames=4, compressed=True, faults=faults)
    roles = ["ordinary", "corrupt", "ordinary", "black", "ordinary", "frozen", "frozen", "ordinary"]
    assert [step.role for step in plan] == roles
    corrupt, black = (bags.deserialize(bags.Message("", bags.COMPRESSED_IMAGE, 0, plan[n].shot.data)) for n in (1, 3))
    with pytest.raises(InputError):
        decode_compressed(corrupt.data)
    assert (decode_compressed(black.data) == 0 * picture()).all()
    assert plan[4].shot.data == plan[5].shot.data == plan[6].shot.data != plan[7].shot.data


def test_faults_of_timing_pause_hurry_and_shift_the_sources_frames(drive):
    faults = [
        {"kind": "dropout", "at_frame": 1, "seconds": 3},
        {"kind": "burst", "at_frame": 2, "frames": 3},
        {"kind": "time_jump", "at_frame": 6, "seconds": -5},
        {"kind": "time_jump", "at_frame": 8, "seconds": 7, "frames": 2},
    ]
    plan = planned(drive, frames=11, sequence=True, faults=faults)
    assert ([step.pause_s for step in plan[:3]], gaps_ms(plan)[1]) == ([0, 3, 0], 3100)
    assert [step.frame for step in plan if step.role == "burst"] == [2, 3, 4]
    assert [step.frame for step in plan if step.hurried] == [3, 4]
    assert [step.jump_ns // 10**9 for step in plan[5:]] == [0, -5, -5, 2, 2, -5]
    assert [step.frame for step in plan if step.role == "time_jump"] == [8, 9]


def test_an_unreadable_frame_is_named_once_and_a_source_of_nothing_else_is_refused(drive):
    (drive / "1.png").write_text("no")
    errors = []
    assert (len(planned(drive, errors, frames=7)), len(errors)) == (7, 1)
    with pytest.raises(InputError, match="no frame of the source"):
        planned(drive / "1.png", frames=7)


@pytest.mark.parametrize("little_endian", [True, False])
def test_a_message_is_restamped_in_place(drive, little_endian):
    image = bags.deserialize(bags.Message("", bags.IMAGE, 0, planned(drive)[0].shot.data))
    data = restamped(
        bytes(bags.typestore().serialize_cdr(image, bags.IMAGE, little_endian=little_endian)), 7 * 10**9 + 5
    )
    again = bags.deserialize(bags.Message("", bags.IMAGE, 0, data))
    assert (again.header.stamp.sec, again.header.stamp.nanosec, stamp_of_bytes(data)) == (7, 5, 7 * 10**9 + 5)
    assert again.data.tobytes() == picture().tobytes()
