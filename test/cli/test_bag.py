import numpy as np
import pytest
import yaml
from labelled import picture, save_picture, write_dataset
from PIL import Image
from rosbags.highlevel import AnyReader

from cgs_perception.cli.main import main
from cgs_perception.media.bag_writer import DETECTIONS
from cgs_perception.media.bags import read_bag
from cgs_perception.media.images import read_image
from cgs_perception.media.message_types import vision_typestore
from cgs_perception.media.videos import write_video


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "set", [[("cône", [10, 20, 30, 44])], [], []], (64, 48))


def bag(*words):
    return main(["bag", *map(str, words)])


def gaps(path):
    return (np.diff([frame.stamp_ns for frame in read_bag(path)]) / 1e9).tolist()


def test_each_image_has_its_ground_truth_under_the_same_header(dataset, tmp_path):
    assert bag(dataset, tmp_path / "out", "--topic", "front/image", "--frame-id", "front") == 0
    messages = {"/front/image": [], "/ground_truth": []}
    with AnyReader([tmp_path / "out"]) as reader:  # From the bag's own definitions, with their hashes checked.
        for connection, _, data in reader.messages():
            messages[connection.topic].append(reader.deserialize(data, connection.msgtype))
    images, truths = messages.values()
    assert [image.header for image in images] == [truth.header for truth in truths]
    assert [len(truth.detections) for truth in truths] == [1, 0, 0]
    (cone,) = truths[0].detections
    box = cone.bbox.center.position.x, cone.bbox.center.position.y, cone.bbox.size_x, cone.bbox.size_y
    assert (cone.results[0].hypothesis.class_id, box, cone.header.frame_id) == ("cône", (20, 32, 20, 24), "front")
    assert np.array_equal(images[0].data.reshape(48, 64, 3), read_image(dataset / "images/0001.jpg"))


def test_the_ground_truth_has_the_type_hash_of_vision_msgs():
    expected = "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"
    assert vision_typestore().hash_rihs01(DETECTIONS) == expected


def test_the_metadata_has_the_form_that_humble_and_jazzy_parse(dataset, tmp_path):
    bag(dataset, tmp_path / "out")
    metadata = yaml.safe_load((tmp_path / "out/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["storage_identifier"]) == (8, "sqlite3")
    assert metadata["relative_file_paths"] == [path.name for path in (tmp_path / "out").glob("*.db3")]
    assert isinstance(metadata["custom_data"], dict)
    assert {topic["topic_metadata"]["offered_qos_profiles"] for topic in metadata["topics_with_message_count"]} == {""}


@pytest.mark.parametrize(("options", "gap"), [([], 2), (["--sequence"], 0.1), (["--rate", 25], 0.04)])
def test_stills_are_far_apart_unless_they_are_a_sequence(dataset, tmp_path, options, gap):
    assert bag(dataset / "images", tmp_path / "out", *options) == 0
    assert gaps(tmp_path / "out") == [gap, gap]


@pytest.mark.parametrize("options", [[], ["--compressed"]])
def test_a_video_keeps_its_timing(tmp_path, options):
    with write_video(tmp_path / "a.mp4", 20) as add:
        for _ in range(3):
            add(picture())
    assert bag(tmp_path / "a.mp4", tmp_path / "out", *options) == 0
    assert gaps(tmp_path / "out") == [0.05, 0.05]


def test_compressed_stills_decode_to_the_pixels_of_their_files(tmp_path):
    save_picture(tmp_path / "in/1.jpg")
    save_picture(tmp_path / "in/2.bmp")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture()).save(tmp_path / "in/3.jpg", exif=exif)
    assert bag(tmp_path / "in", tmp_path / "out", "--compressed") == 0
    for frame, path in zip(read_bag(tmp_path / "out"), sorted((tmp_path / "in").iterdir()), strict=True):
        assert frame.topic == "/image/compressed"
        assert np.array_equal(frame.rgb, read_image(path))


def test_a_missing_image_is_reported_and_the_rest_are_written(dataset, tmp_path, capsys):
    (dataset / "images/0002.jpg").unlink()
    assert bag(dataset, tmp_path / "out") == 1
    assert "0002.jpg: No such file" in capsys.readouterr().err
    assert len(list(read_bag(tmp_path / "out"))) == 2


def test_an_earlier_bag_is_kept_and_an_empty_one_is_not_written(dataset, tmp_path, capsys):
    bag(dataset, tmp_path / "out")
    assert bag(dataset, tmp_path / "out", "--sequence") == 1
    assert "exists already" in capsys.readouterr().err
    assert gaps(tmp_path / "out") == [2, 2]
    assert bag(write_dataset(tmp_path / "bare", [[]], images=False), tmp_path / "none") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bare", "out", "set"]
