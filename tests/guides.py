"""The code of the docs' guides, so that tests run what readers read."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@contextlib.contextmanager
def finished_shell(script, folder, **variables):
    """Yields the exit code of `script` and what it printed. Its jobs run until the block ends."""
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shown = folder / "shown"
    with shown.open("w") as file:
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=folder,
            env=os.environ | variables,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            shell.wait(240)
        yield shell.returncode, shown.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()


def run_in_shell(script, folder, **settings):
    """What `script` prints, with `settings` in the environment."""
    variables = {f"LEAFWATCH_{name.upper()}": str(value) for name, value in settings.items()}
    with finished_shell(script, folder, **variables) as (code, shown):
        assert code == 0, shown
        return shown
