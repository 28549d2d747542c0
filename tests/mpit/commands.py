"""Runs the commands of the build tree."""

import json
import os
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["MPI_ROOT"])


def run(command, *arguments, **settings):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LUCID_")} | settings
    return subprocess.run([BUILD / "bin" / command, *map(str, arguments)], env=environment,
                          capture_output=True, text=True, timeout=60)


def listed(kind, *arguments, **settings):
    """The settings, variables or events that `lucid vars` knows."""
    catalog = json.loads(run("lucid", "vars", "--json", *arguments, **settings).stdout)
    return [entry for category in catalog["categories"] for entry in category[kind]]
