import json
import shutil
import sys

import av
import numpy as np
import pytest
import torch
from dnn.cutting import CAT, ODD, assert_every_cut_gives, output_for
from PIL import Image

from splitbed import Detection, Outputs, Sample
from splitbed.dnn.datasets import video
from splitbed.dnn.engine import Engine
from splitbed.dnn.models.building import instantiate
from splitbed.dnn.workload import (
    check_workload,
    export_workload,
    profile_for,
    run_items,
    with_its_kind,
    workload_samples,
)
from splitbed.errors import InputError
from splitbed.scenario.workload import Workload
from splitbed.world.values import pack

BOX, PIXELS, CENTRED = [0.1, 0.2, 0.5, 0.8], [20, 20, 100, 80], [0.3, 0.5, 0.4, 0.6]
ELSEWHERE = [0.6, 0.1, 0.9, 0.3]


@pytest.fixture
def kind():
    kind = Detection()
    kind.classes, kind.input_size = ("car", "Person"), (100, 200)
    return kind


FAMILIES = {
    "DETR": {"logits": np.log([[[0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]]), "pred_boxes": [[CENTRED] * 2]},
    "sigmoid": {"logits": np.log([[[0.5, 4], [0.1, 0.1]]]), "pred_boxes": [[CENTRED] * 2]},
    "torchvision": {"boxes": [PIXELS] * 2, "labels": [0, 1], "scores": [0.2, 0.8]},
    "nameless": {"301": np.array([PIXELS], float), "302": [0.8], "303": [1]},
    "TensorFlow": {
        "detection_boxes": [[[0.2, 0.1, 0.8, 0.5]]],
        "detection_classes": [[1.0]],
        "detection_scores": [[0.8]],
        "num_detections": [1],
    },
    "YOLO rows": {"output0": [[[*PIXELS, 0.8, 1], [0] * 6]]},
    "YOLO grid": {"output0": np.array([[[60, 50, 80, 60, 0.1, 0.8], [61, 50, 80, 60, 0.1, 0.7]] * 2]).mT},
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_the_same_finished_output(kind, family):
    outputs = Outputs({name: np.array(value) for name, value in FAMILIES[family].items()})
    assert kind.finish(outputs) == [{"label": "Person", "class": 1, "score": 0.8, "box": BOX}]
    kind.min_score = 0.9
    assert kind.finish(outputs) == []


def test_outputs_of_no_known_family_are_named(kind):
    with pytest.raises(InputError, match=r"gives heat \[1, 3, 9\]"):
        kind.finish(Outputs(heat=np.zeros((1, 3, 9))))


def seen(*objects):
    return [{"class": index, "box": box} for index, box in objects]


def test_agreement_counts_each_box_once_and_only_in_its_class(kind):
    whole = seen((1, BOX), (0, ELSEWHERE))
    assert kind.agreement(seen((0, ELSEWHERE), (1, [0.12, 0.2, 0.5, 0.8])), whole) == 1
    assert kind.agreement(seen((1, BOX), (1, BOX)), whole) == 0.5
    assert kind.agreement(seen((0, BOX)), whole) == kind.agreement([], whole) == 0
    assert kind.agreement([], []) == 1


@pytest.fixture
def frames(tmp_path):
    (tmp_path / "frames").mkdir()
    for number in (1, 2, 10):
        Image.open(CAT).rotate(9 * number).resize((200, 100)).save(tmp_path / f"frames/frame{number}.png")
    return tmp_path / "frames"


def coco(folder, name="person"):
    images = [{"id": n, "file_name": f"data\\frame{n}.png", "width": 200, "height": 100} for n in (1, 2, 10)]
    boxes = [
        {"image_id": 2, "category_id": 7, "bbox": [20, 20, 80, 60]},
        {"image_id": 10, "category_id": 7, "bbox": [0, 0, 200, 100], "iscrowd": 1},
    ]
    data = {"images": images, "annotations": boxes, "categories": [{"id": 7, "name": name}]}
    (folder / "truth.json").write_text(json.dumps(data), "utf-8-sig")
    return folder / "truth.json"


def mot(folder):
    (folder / "gt.txt").write_text("2,1,21,21,80,60,1,1,1.0\n10,2,21,21,80,60,0,7,1\n1,3,1,1,50,50,0,3,1\n")
    return folder / "gt.txt"


def yolo(folder):
    (folder / "classes.txt").write_text("person\n")
    (folder / "frame2.txt").write_text("0 0.3 0.5 0.4 0.6\r\n")
    (folder / "frame1.txt").touch()
    return folder


def samples_in(frames):
    return [
        Sample(item.name, item.path, None) for item in run_items(Workload(images=frames, kind="detection"))
    ]


@pytest.mark.parametrize(("write", "in_crowd"), [(coco, 1), (mot, 1), (yolo, 0)])
def test_each_format_of_truth_scores_alike(kind, frames, tmp_path, write, in_crowd):
    samples = samples_in(frames)
    truth = kind.read_truth(write(tmp_path), samples)
    # No car was annotated, so finding one is no fault.
    output = seen((1, BOX), (0, ELSEWHERE))
    scores = [kind.score(output, Sample(each.name, each.path, None, truth[each.name])) for each in samples]
    assert scores == [0, 1, in_crowd]
    assert truth["frame2.png"]["objects"][0]["box"] == pytest.approx(BOX)
    assert kind.score(output, samples[0]) is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("truth.json", "[]", "COCO's format"),
        ("truth.json", "{", "not JSON"),
        ("gt.txt", "1,1,x,1,5,5\n2,1,1,1,5,5", "gt.txt:1"),
        ("gt.txt", "0 0.5 0.5 0.1 0.1", "folder of YOLO's"),
        ("frame1.txt", "0 60 50 80 60", "frame1.txt:1: .*fractions"),
    ],
)
def test_bad_truth_is_named(kind, frames, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        kind.read_truth(tmp_path if name.startswith("frame") else tmp_path / name, samples_in(frames))


def test_a_detector_declares_itself_and_is_profiled_scored_and_exported(frames, tmp_path, brief_timing):
    workload = Workload(model=f"{ODD}:Finder", images=frames, truth=coco(tmp_path), min_score=0, codec="int4")
    assert with_its_kind(workload).in_order and not Workload(images=frames).in_order
    engine, samples, profile = Engine(workload), workload_samples(workload), profile_for(workload)
    assert [sample.name for sample in samples] == ["frame1.png", "frame2.png", "frame10.png"]
    outputs = [output_for(engine, sample.path) for sample in samples]
    assert all(outputs) and {each["box"][3] for each in outputs[0]} == {0.5}
    assert profile.bytes[-1] == pytest.approx(np.mean([len(pack(output)) for output in outputs]))
    lossy = [engine.run(engine.front(engine.load(s.path.read_bytes()), 1), 1, engine.last) for s in samples]
    agreement = np.mean(list(map(engine.pipeline.agreement, lossy, outputs)))
    assert 1 > profile.cuts[1].agreement == pytest.approx(agreement, abs=1e-4)
    assert engine.score(seen((0, BOX)), samples[1]) == 1
    exported = export_workload(workload, tmp_path / "bundle")
    assert exported.in_order
    assert [(s.name, s.truth) for s in workload_samples(exported)] == [(s.name, s.truth) for s in samples]
    coco(tmp_path, "zebra")
    with pytest.raises(InputError, match=r"workload.truth: .*zebra"):
        profile_for(workload)


def write_video(path, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 10, width=64, height=32)
        stream.set_display_rotation(rotation)
        for shade in range(12):
            frame = Image.new("RGB", (64, 32), (20 * shade,) * 3)
            frame.paste("white", (0, 0, 16, 16))
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return path


def test_a_video_gives_its_frames_upright_and_in_order_and_is_decoded_once(tmp_path, monkeypatch):
    workload = Workload(images=write_video(tmp_path / "clip.MP4", rotation=-90))
    assert workload.in_order and check_workload(workload) == []
    monkeypatch.setitem(sys.modules, "av", None)
    pictures = [Image.open(item.path) for item in run_items(workload)]
    assert [round(each.getpixel((16, 50))[0] / 20) for each in pictures] == list(range(12))
    assert pictures[0].size == (32, 64) and pictures[0].getpixel((24, 8))[0] > 200
    other = shutil.copy(workload.images, tmp_path / "other.mp4")
    assert "splitbed[video]" in check_workload(Workload(images=other))[0]


def test_a_video_that_is_too_long_damaged_or_a_playlist_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "MAX_FRAMES", 5)
    clip = write_video(tmp_path / "clip.mp4")
    assert "over the limit of 5 frames" in check_workload(Workload(images=clip))[0]
    for content in (clip.read_bytes()[:200], b"ffconcat version 1.0\nfile clip.mp4\n"):
        (tmp_path / "bad.mp4").write_bytes(content)
        assert "damaged, or not a video" in check_workload(Workload(images=tmp_path / "bad.mp4"))[0]


@pytest.mark.slow
def test_one_of_torchvisions_detectors_needs_no_wrapper():
    def forward(pixels):
        assert 0 <= pixels.min() <= pixels.max() <= 1
        with torch.no_grad():
            return instantiate(f"{ODD}:ssd", pretrained=False)(torch.from_numpy(pixels))[0].values()

    engine = assert_every_cut_gives(Workload(model=f"{ODD}:ssd", min_score=0), forward, tolerance=1e-3)
    assert len(output_for(engine)) == 5
