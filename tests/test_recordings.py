import hashlib

from benchmarks.recordings import faults, manifest


def test_the_checker_names_what_is_missing_or_different(tmp_path):
    assert all(all(row.values()) for row in manifest().values())
    row = next(iter(manifest().values())) | {"sha256": hashlib.sha256(b"right").hexdigest()}
    (tmp_path / "a").write_bytes(b"right")
    (tmp_path / "b").write_bytes(b"wrong")
    found = faults(tmp_path, dict.fromkeys("abc", row))
    assert [line.partition(":")[0] for line in found] == ["Different b", "Missing c"]
