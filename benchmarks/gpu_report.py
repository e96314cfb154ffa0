"""Build feedline, run the CUDA tests, the GPU benchmark and the scaling, and write one report.

This is `make gpu`. It uses the packages of the Python that runs it, and needs no network.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TOTAL_SECONDS = 570
# The scaling reads 100 MB for each core, up to this many times.
MOST_COPIES = 10
NO_GPU = "not run, since PyTorch has no GPU here. CUDA remains untested."
DESCRIBE_GPU = """
import torch
print(f"PyTorch {torch.__version__}, CUDA {torch.version.cuda}")
if not torch.cuda.is_available():
    raise SystemExit("PyTorch sees no GPU.")
print(torch.cuda.get_device_name())
"""


class Step(NamedTuple):
    """One command of the report. Its limit leaves time for the steps after it."""

    title: str
    arguments: list[str]
    seconds: float


class Report:
    """Runs steps within one deadline, and appends what each prints to a file."""

    def __init__(self, path: Path, site: Path) -> None:
        self.path, self.outcomes = path, {}
        self._deadline = time.monotonic() + TOTAL_SECONDS
        search = [str(site), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._variables = os.environ | {"PYTHONPATH": os.pathsep.join(search)}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("")

    def say(self, text: str) -> None:
        print(text, flush=True)
        with self.path.open("a") as out:
            print(text, file=out)

    def run(self, step: Step) -> bool:
        """True if the step succeeded. One that fails or runs out of time keeps its output."""
        self.say(f"\n## {step.title}\n")
        start = time.monotonic()
        with tempfile.TemporaryFile("w+", errors="replace") as printed:
            process = subprocess.Popen(
                [sys.executable, "-u", *step.arguments],
                cwd=ROOT,
                env=self._variables,
                stdout=printed,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            try:
                code = process.wait(min(step.seconds, self._deadline - start))
                outcome = "failed" if code else "done"
            except subprocess.TimeoutExpired:
                outcome = "stopped at its time limit"
            finally:
                with suppress(ProcessLookupError):  # Its workers end with it.
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            printed.seek(0)
            self.say(f"```text\n{printed.read()}```")
        self.outcomes[step.title] = f"{outcome} after {time.monotonic() - start:.0f} s"
        return outcome == "done"


def missing_packages() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
    names = [re.split(r"[^\w-]", name)[0] for name in (*wanted, "pytest", "pytest-timeout")]
    return [name for name in names if not any(metadata.distributions(name=name))]


def run_all(report: Report, scratch: Path, site: Path) -> bool:
    """True if all steps succeeded that this machine can run."""
    cores = len(os.sched_getaffinity(0))
    report.say(f"# feedline on {cores} cores, Python {sys.version.split()[0]}")
    if missing := missing_packages():
        report.say(f"\nThese packages are missing, so steps may fail: {', '.join(missing)}.")
    offline = "--no-index --no-deps --no-build-isolation --disable-pip-version-check"
    install = f"-m pip install -q {offline} -Cbuild-dir=build/gpu .".split()
    if not report.run(Step("Build", [*install, "--target", str(site)], 300)):
        return False
    files = ["--files", str(scratch)]
    on_gpu = [
        Step("CUDA tests", ["-m", "pytest", "-q", "-rs", "tests/test_cuda_frameworks.py"], 100),
        Step("GPU benchmark", ["-m", "benchmarks", "gpu", *files], 180),
    ]
    if not report.run(Step("GPU", ["-c", DESCRIBE_GPU], 60)):
        report.outcomes["GPU"] = "none found"
        report.outcomes |= {step.title: NO_GPU for step in on_gpu}
        on_gpu = []
    copies = f"--copies={min(cores, MOST_COPIES)}"
    scaling = Step("Scaling", ["-m", "benchmarks.cores", "scaling", copies, *files], TOTAL_SECONDS)
    succeeded = [report.run(step) for step in (*on_gpu, scaling)]
    return all(succeeded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=ROOT / "build" / "gpu.md")
    path = parser.parse_args().report
    (ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        site = Path(scratch, "site")
        report = Report(path, site)
        succeeded = run_all(report, Path(scratch), site)
    report.say("\n## Summary\n")
    for title, outcome in report.outcomes.items():
        report.say(f"- {title}: {outcome}")
    print(f"\nThe report is in {path}.")
    sys.exit(not succeeded)


if __name__ == "__main__":
    main()
