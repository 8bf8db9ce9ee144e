import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.support import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]
PYTHON = (ROOT / ".python-version").read_text().strip()
SYSTEMS = {"linux": ("Linux", "posix"), "darwin": ("Darwin", "posix"), "win32": ("Windows", "nt")}


def test_the_wheel_holds_every_file_and_works_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    site = tmp_path / "site"
    for name in ("yatsurv_core", "app"):
        shutil.copytree(
            ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
        )
    shipped = {
        path.relative_to(root).as_posix()
        for root, package in ((source, "yatsurv_core"), (source / "app", "yatsurv_app"))
        for path in (root / package).rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == shipped
        wheel.extractall(site)
    program = "from yatsurv_app import cli; print(cli.__file__); cli.main(['check', 'whas500'])"
    environment = os.environ | {"PYTHONPATH": str(site)}
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
    )
    assert output.startswith(str(site))
    assert "500" in output


def parse_requirements(lines, platform):
    """Return the requirements among ``lines`` that apply on ``platform``, by name."""
    system, os_name = SYSTEMS[platform]
    environment = {"sys_platform": platform, "platform_system": system, "os_name": os_name}
    parsed = [Requirement(line.partition(" #")[0]) for line in lines if line[:1].isalpha()]
    return {canonicalize_name(r.name): r for r in parsed if not r.marker or r.marker.evaluate(environment)}


@pytest.mark.parametrize(
    "platform, files",
    [*((platform, "requirements.txt") for platform in SYSTEMS), ("linux", "requirements*.txt")],
)
def test_the_pins_install_without_resolving_and_leave_out_only_ecos(platform, files):
    lines = [line for path in ROOT.glob(files) for line in path.read_text().splitlines()]
    pins = parse_requirements(lines, platform)
    versions = {name: next(iter(pin.specifier)).version for name, pin in pins.items()}
    # torch's requirements depend on its build, so the installer resolves them.
    requirement_lists = [PROJECT["dependencies"], *(requires(name) or () for name in pins if name != "torch")]
    unmet = {
        name
        for requirements in requirement_lists
        for name, requirement in parse_requirements(requirements, platform).items()
        if name not in versions or versions[name] not in requirement.specifier
    }
    assert unmet == {"ecos"}


def test_every_file_requires_the_same_python():
    assert list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{n}" for n in range(30))) == [PYTHON]
    assert PYPROJECT["tool"]["mypy"]["python_version"] == PYTHON
    assert PYPROJECT["tool"]["ruff"]["target-version"] == f"py{PYTHON.replace('.', '')}"
    assert (ROOT / "Dockerfile").read_text().startswith(f"FROM python:{PYTHON}-slim")


@pytest.mark.parametrize(
    "uv_script",
    ["exit 2", "mkdir -p .venv/bin; echo 'echo Python 3.15.1' > .venv/bin/python; chmod +x .venv/bin/python"],
    ids=["no interpreter", "another version"],
)
def test_make_says_how_to_get_python_before_it_installs_anything(uv_script, tmp_path):
    uv = tmp_path / "uv"
    uv.write_text(f'#!/bin/sh\necho "$1" >> uv.log\n{uv_script}\n')
    uv.chmod(0o755)
    for name in ("Makefile", "requirements.txt", "pyproject.toml", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    result = subprocess.run(["make", "run", f"UV={uv}"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert f"needs Python {PYTHON}. Install it from" in result.stderr
    assert (tmp_path / "uv.log").read_text().split() == ["venv"]
