"""The project as a stranger gets it: installed in a fresh environment, outside the checkout."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import compiler

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow


def run(*command, cwd, typed=""):
    done = subprocess.run(command, cwd=cwd, input=typed, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_wheel_and_a_git_url_give_working_commands(tmp_path):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs a git checkout")
    pip, scripts = [sys.executable, "-m", "pip"], tmp_path / "venv/bin"
    run(*pip, "wheel", "--no-deps", ROOT, cwd=tmp_path)
    venv.create(tmp_path / "venv")
    install = [*pip, "--python", scripts / "python", "install", "--no-compile"]

    def command(line, typed=""):
        program, *arguments = line.split()
        return run(scripts / program, *arguments, cwd=tmp_path, typed=typed)

    run(*install, *tmp_path.glob("*.whl"), cwd=tmp_path)
    assert compiler.__version__ in command("raspc --version")
    assert command("raspc run sort 3 1 2").split() == ["1", "2", "3"]
    assert "SISTER" in command("eliza chat", "My sister never calls.\n")
    command("eliza explain hello --html why.html --circuit inside.html")
    command("knn-lm train sample --out run --preset tiny --steps 2 --layers 1 --width 32")
    command("knn-lm index run")
    assert command("knn-lm chat run --lambda 1", "When is the last train?\n").strip()

    run(*install, "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}", cwd=tmp_path)
    assert command("raspc run reverse a b").split() == ["b", "a"]
    assert command("eliza chat --script turing", "add i + i\n").strip().endswith("I O")
    assert command("knn-lm chat run --lambda 1", "When is the last train?\n").strip()
