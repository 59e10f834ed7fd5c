"""The harness's own checks can fail."""

from decimal import Decimal

import pytest

from harness import cache
from harness.bench.answers import difference
from harness.process import Daemon, ProcessError


def test_an_interrupted_install_starts_afresh(tmp_path, monkeypatch):
    def interrupted(folder):
        (folder / "half").touch()
        raise OSError

    monkeypatch.setattr(cache, "CACHE", tmp_path)
    with pytest.raises(OSError):
        cache.cached("tool", 1, interrupted)
    folder = cache.cached("tool", 1, lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.glob("[a-z]*")] == ["whole"]
    assert cache.cached("tool", 1, interrupted) == folder


def test_a_server_that_exits_fails_with_its_log(tmp_path):
    with pytest.raises(ProcessError, match="no disk"):
        Daemon(["sh", "-c", "echo no disk; exit 3"], tmp_path / "log").wait_until(lambda: False)


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        (Decimal("25.52"), 25.522005853257337, True),
        (Decimal("25.53"), 25.522005853257337, False),
        (Decimal("0.0344"), Decimal("0.034436"), True),
        (Decimal("0.0345"), Decimal("0.034436"), False),
        (Decimal("56586554400.73"), Decimal("56586554400.74"), False),
        (10**15, 10**15 + 1, False),
        (0, None, False),
    ],
)
def test_benchmark_answers_may_differ_only_by_rounding(left, right, same):
    assert (difference([(left,)], [(right,)], ordered=True) is None) == same
