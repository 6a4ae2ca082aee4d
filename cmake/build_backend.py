"""The build backend (PEP 517) that pip calls. It runs `./dev wheel`, so the machine needs no compiler and no CUDA."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import NoReturn


class UnsupportedOperation(Exception):  # noqa: N818, as PEP 517 gives the name
    """Tells the frontend to build the wheel straight from the source tree."""


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    # pip isolates a build through these variables, which are meant for its own Python and not the toolchain's.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    with tempfile.TemporaryDirectory(dir=wheel_directory) as folder:
        if subprocess.run(["./dev", "wheel", Path(folder).resolve()], env=environment).returncode != 0:
            raise SystemExit("./dev wheel failed")
        (wheel,) = Path(folder).iterdir()
        return wheel.replace(Path(wheel_directory, wheel.name)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> NoReturn:
    raise UnsupportedOperation("Tidemark has no source distribution: build a wheel from its repository")
