"""`cargo install` gives a binary that starts and answers in an empty folder."""

import json

import pytest

from harness.cache import REPOSITORY
from harness.client import Client
from harness.process import LOOPBACK, Daemon, free_port, responds, run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "source", [["--path", "gateway"], ["--git", REPOSITORY.as_uri(), "lakegate"]], ids=["path", "git"]
)
def test_installed_binary_answers(tmp_path, source):
    workspace = json.loads(run(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=REPOSITORY))
    folders = ["--root", tmp_path / "root", "--target-dir", workspace["target_directory"]]
    run(["cargo", "install", "--locked", *folders, *source], cwd=REPOSITORY)

    empty, port = tmp_path / "empty", free_port()
    empty.mkdir()
    server = Daemon([tmp_path / "root/bin/lakegate", "serve", "--port", str(port)], tmp_path / "log", cwd=empty)
    server.wait_until(lambda: responds(f"http://{LOOPBACK}:{port}/v1/info"))
    try:
        assert Client(port).scalar("SELECT count(*) FROM tpch.tiny.lineitem") == 60175
    finally:
        server.stop()
