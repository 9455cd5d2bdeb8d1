import shutil
import subprocess
import sys
import zipfile

from tests.scenes import ROOT


def test_a_wheel_holds_every_module_and_data_file(tmp_path):
    homes, expected = {"adaptive": "adaptive", "apps": "adaptive/apps", "samples": "adaptive/apps/samples"}, set()
    for folder, home in homes.items():
        copy = shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
        expected |= {f"{home}/{path.relative_to(copy).as_posix()}" for path in copy.rglob("*") if path.is_file()}
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
