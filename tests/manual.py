"""Running the manual's code. `python -m tests.manual` draws its pictures again."""

import contextlib
import io
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_PIECE = re.compile(r"^```(\w+)\n(.*?)^```|^!\[.*?\]\((.*?)\)", re.DOTALL | re.MULTILINE)


def run_page(page, pictures):
    """Run the blocks of a page in order, in an empty folder.

    A `text` block must be what the block before it printed. A picture is the figure that it left.
    Returns the names that the blocks defined.
    """
    names, printed = {}, ""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for language, code, image in _PIECE.findall(page.read_text("utf-8")):
            if image:
                assert plt.get_fignums(), f"no code draws {image}"
                plt.savefig(pictures / Path(image).name, dpi=110)
                plt.close("all")
            elif language == "python":
                plt.close("all")
                with contextlib.redirect_stdout(io.StringIO()) as output:
                    exec(compile(code, str(page), "exec"), names)
                printed = output.getvalue()
            elif language == "text":
                assert printed.split() == code.split(), printed
            else:
                assert language == "sh", f"cannot run {language}"
                _run_commands(code)
    plt.close("all")
    return names


def _run_commands(code):
    """Run the `leanfit` commands. Any other must be one that CI runs by itself."""
    checked = (ROOT / ".ci" / "run").read_text() + (ROOT / "Makefile").read_text()
    for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
        if program == "leanfit":
            command = Path(sys.executable).with_name(program)
            subprocess.run([command, *arguments], check=True, stdout=subprocess.DEVNULL)
        else:
            assert re.search(".*".join(map(re.escape, [program, *arguments])), checked), code


if __name__ == "__main__":
    plt.switch_backend("Agg")
    for each in PAGES:
        run_page(each, ROOT / "docs" / "images")
