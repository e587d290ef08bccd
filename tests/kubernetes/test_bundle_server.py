import io
import json
import tarfile
import threading

import httpx
import pytest

from splitbed.errors import RunError
from splitbed.runtimes.kubernetes.bundle_server import MAX_BUNDLE_BYTES, BundleServer
from splitbed.runtimes.kubernetes.fetch import fetch
from splitbed.runtimes.kubernetes.upload import upload

TOKEN = "right"
FILES = {
    "scenario.json": b"{}",
    "profile.json": b"[]",
    "files/1a/my agent é.py": b"pass",
    "workload/model/part.onnx": bytes(range(256)) * 20_000,
    "workload/images/cat.jpg": b"jpeg",
    "workload1/kind/mine.py": b"pass",
}


@pytest.fixture
def server(tmp_path):
    (tmp_path / "data").mkdir()
    with BundleServer(("127.0.0.1", 0), tmp_path / "data", TOKEN) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def packed(files):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def put(server, content, token=TOKEN, **query):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.put(
        f"http://{server}/bundle", content=content, headers=headers, params=query, trust_env=False
    )


def fetched(server, role, folder):
    fetch(server, TOKEN, role, folder)
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_role_gets_its_part_of_a_bundle_sent_in_pieces(server, tmp_path):
    (tmp_path / "bundle.tar").write_bytes(packed(FILES))
    upload(tmp_path / "bundle.tar", f"http://{server}", TOKEN, threading.Event())
    assert fetched(server, "ue", tmp_path / "ue") == FILES
    assert FILES.keys() - fetched(server, "worker", tmp_path / "worker").keys() == {"workload/images/cat.jpg"}
    assert set(fetched(server, "agent", tmp_path / "agent")) == {*list(FILES)[:3]}
    assert set(fetched(server, "service", tmp_path / "service")) == {*list(FILES)[:3]}


def test_a_repeated_piece_does_no_harm_and_a_gap_is_refused(server, tmp_path):
    whole = packed(FILES)
    for _ in range(2):
        assert put(server, whole[:1000], offset=0, total=len(whole)).is_success
    assert "in order" in put(server, whole[2000:2010], offset=2000, total=len(whole)).text
    with pytest.raises(OSError, match="not been uploaded"):
        fetch(server, TOKEN, "ue", tmp_path / "early")
    assert put(server, whole[1000:], offset=1000, total=len(whole)).is_success
    assert fetched(server, "ue", tmp_path / "ue") == FILES


def test_a_run_keeps_its_first_bundle(server, tmp_path):
    assert put(server, packed(FILES)).is_success
    assert put(server, packed(FILES | {"scenario.json": json.dumps({"seed": 2}).encode()})).status_code == 409
    assert fetched(server, "ue", tmp_path / "ue") == FILES


def test_the_token_is_needed_both_ways(server, tmp_path):
    assert put(server, b"x", token="wrong").status_code == 401
    assert put(server, packed(FILES)).is_success
    with pytest.raises(OSError, match="token"):
        fetch(server, "wrong", "ue", tmp_path / "ue")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"not a tar file", "uncompressed tar file"),
        (packed({f"bundle/{name}": b"" for name in FILES}), "this is no bundle"),
        (packed(FILES | {"../outside": b""}), "outside the destination"),
    ],
    ids=["text", "in-a-folder", "leaves-its-folder"],
)
def test_what_is_no_bundle_is_refused_with_the_cause(server, tmp_path, content, cause):
    (tmp_path / "bundle.tar").write_bytes(content)
    with pytest.raises(RunError, match=cause):
        upload(tmp_path / "bundle.tar", f"http://{server}", TOKEN, threading.Event())
    assert not list(tmp_path.rglob("outside"))
    assert put(server, packed(FILES)).is_success


def test_too_large_a_bundle_is_refused_at_its_first_piece(server):
    assert "at most 4 GiB" in put(server, b"x", total=MAX_BUNDLE_BYTES + 1).text
