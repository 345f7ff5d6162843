"""The package as it is installed, away from the checkout."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def pip(*arguments):
    command = [sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps", "--no-index"]
    subprocess.run([*command, "--no-build-isolation"], check=True)


def from_wheel(tmp_path):
    pip("wheel", ROOT, "--wheel-dir", tmp_path)
    return next(tmp_path.glob("*.whl"))


def from_git(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is no git repository")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, pytest.param(from_git, marks=pytest.mark.full)])
def test_an_installed_package_reproduces_the_floor(tmp_path, source):
    target = tmp_path / "site"
    pip("install", source(tmp_path), "--target", target)
    # Without `site`, the libraries are found but the editable install is not.
    env = os.environ | {"PYTHONPATH": f"{target}:{sysconfig.get_path('purelib')}"}

    def python(*arguments):
        command = [sys.executable, "-S", *arguments]
        return subprocess.check_output(command, env=env, cwd=tmp_path, text=True)

    assert python("-c", "from faultfloor.paths import ROOT; print(ROOT)").startswith(str(target))
    assert "simulated by qemu" in python(target / "bin/faultfloor", "reproduce", "--engine=qemu")
    assert (tmp_path / "faultfloor-out/reproduce/floor.png").is_file()
