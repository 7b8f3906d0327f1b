"""Reads the manual's code blocks, and runs them as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.process import ROOT


def page_text(path):
    return (ROOT / path).read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def run_lines(hub, script):
    """Runs the lines in the hub's folder, and returns their output. One that ends in `# -> TEXT` must print that."""
    printed = ""
    for line in script.replace("\\\n", "").splitlines():
        env = hub.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        exported = re.fullmatch(r"export (\w+)=(.*)", line)
        command = f"echo {exported[2]}" if exported else line
        done = subprocess.run(command, shell=True, cwd=hub.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, (line, done.stdout, done.stderr)
        assert line.partition("# -> ")[2] in done.stdout, (line, done.stdout, done.stderr)
        if exported:
            hub.env[exported[1]] = done.stdout.strip()
        printed += done.stdout + done.stderr
    return printed


class Guide:
    """A page of docs/guides/, followed in a hub's folder. `places` maps its addresses and paths to the test's own."""

    def __init__(self, name, hub, places=None):
        self.text = page_text(f"docs/guides/{name}.md")
        self.hub = hub
        self.places = places or {}
        for variable in [each for each in hub.env if each.startswith("HUB_")]:
            if variable not in ("HUB_DATA_DIR", "HUB_ENCODER"):
                del hub.env[variable]
        hub.env.pop("PYTHON_DOTENV_DISABLED", None)

    def section(self, number):
        text = self.text.split(f"\n## {number}. ")[1].split("\n## ")[0]
        for documented, real in self.places.items():
            text = text.replace(documented, str(real))
        return text

    def save(self, number):
        """Saves each block of the step that opens with the name of its file."""
        for content, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", self.section(number), re.DOTALL):
            self.hub.write(content, name)

    def run(self, number):
        return run_lines(self.hub, "".join(blocks(self.section(number), "sh")))

    def follow(self, *numbers):
        printed = ""
        for number in numbers:
            self.save(number)
            printed += self.run(number)
        return printed

    def add_line(self, number, after):
        """Adds to hub.yaml, below the line `after`, what the step says to add."""
        [line] = re.findall(r"Add `(.*?)` to", self.section(number))
        config = (self.hub.folder / "hub.yaml").read_text()
        indent = re.search(rf"^( *){re.escape(after)}$", config, re.MULTILINE)[1]
        self.hub.write(config.replace(after, f"{after}\n{indent}{line}"))
