"""Checks training on a GPU against the CPU, times each, and measures how training scales over the CPU's cores.

It needs a built saccade-lab and Python's standard library. Libraries that scripts/setup has not installed are taken
from this Python's torch, mujoco and onnxruntime packages. It exits with 0 if every check passes, and otherwise with 1.
"""

import argparse
import importlib.util
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from array import array
from collections.abc import Callable, Sequence
from pathlib import Path

from lab import Answer

ROOT = Path(__file__).resolve().parent.parent
LIMIT_SECONDS = 450
# Of the CPU's change to a tensor. Rounding gives far less, and a wrong gradient about 1.
TOLERANCE = 0.05
# A tensor that changes by less than this fraction of its size is compared as if it changed by that much.
ROUNDING = 1e-5
# Checkpoints hold stored experience too.
EXPERIENCE = "buffer."
# For each: its flags, the steps before the update, and the steps of the update, which round up to an iteration.
UPDATES = {
    "sdpg-state": ("--task hopper --obs state", 10_000, 1),
    "sdpg-estimator": ("--task so101-lift --set actor.sees=estimate", 3000, 1),
    "sdpg-features": ("--task hopper --obs pixels --set actor.sees=features", 10_000, 1),
    "ppo": ("--task hopper --algo ppo --set n_envs=4 --set n_steps=64 --set n_epochs=2", 512, 1),
    "sac": ("--task hopper --algo sac --set n_envs=1 --set learning_starts=100", 120, 4),
}
TIMED = "--task so101-lift-plain"


class CheckError(Exception):
    pass


class Lab:
    """Runs saccade-lab's training in a scratch folder, within one limit on the time of all runs together."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.environment = os.environ | library_variables()
        self.deadline = time.monotonic() + LIMIT_SECONDS

    def train(self, run: str, flags: str, **variables: str) -> Answer:
        print(f"==> saccade-lab train {flags}", file=sys.stderr)
        command = [str(self.program), "train", *flags.split(), "--eval-freq=0", "--json", f"--out={self.folder / run}"]
        environment, left = self.environment | variables, max(self.deadline - time.monotonic(), 0)
        try:
            done = subprocess.run(command, check=False, env=environment, capture_output=True, timeout=left)
        except subprocess.TimeoutExpired:
            raise CheckError(f"the check's {LIMIT_SECONDS} seconds are spent") from None
        if done.returncode != 0:
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise CheckError(f"saccade-lab ended with status {done.returncode}: {said[-600:]}")
        answer: Answer = json.loads(done.stdout)
        if answer["skipped_updates"]:
            raise CheckError(f"{answer['skipped_updates']} gradients were not finite")
        return answer


def package_folder(name: str) -> Path | None:
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


def library_variables() -> dict[str, str]:
    """Where the libraries are. The program knows only where they were on the machine that built it."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    installed = [Path(os.environ.get("SACCADE_HOME") or data / "saccade") / "native", ROOT / ".native"]

    def find(name: str, pattern: str) -> Path | None:
        folders = [*(native / name for native in installed), package_folder(name)]
        return next((file for folder in folders if folder for file in sorted(folder.glob(pattern))), None)

    torch = find("torch", "lib/libtorch_cuda.so") or find("torch", "lib/libtorch_cpu.so")
    folders = [str(file.parent) for file in (torch, find("mujoco", "libmujoco.so.*")) if file]
    variables = {"LD_LIBRARY_PATH": ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders]))}
    if runtime := os.environ.get("ORT_DYLIB_PATH") or find("onnxruntime", "**/libonnxruntime.so*"):
        variables["ORT_DYLIB_PATH"] = str(runtime)
    return variables


def read_parameters(run: Path) -> dict[str, Sequence[float]]:
    """The weights and the optimisers' moments, from the safetensors file of a run's checkpoint."""
    data = (run / "checkpoint.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: array("f", data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]])
        for name, entry in json.loads(data[8:start]).items()
        if entry.get("dtype") == "F32" and not name.startswith(EXPERIENCE)
    }


def relative_error(before: Sequence[float], reference: Sequence[float], other: Sequence[float]) -> float:
    change = max(math.dist(before, reference), ROUNDING * math.hypot(*before), sys.float_info.min)
    error = math.dist(reference, other) / change
    return error if math.isfinite(error) else sys.float_info.max


def compare_update(lab: Lab, name: str, device: str) -> Answer:
    """Resumes one checkpoint on each device. The optimisers' moments show errors of scale, which Adam would hide."""
    flags, steps, more = UPDATES[name]
    steps = lab.train(name, f"{flags} --steps {steps}")["env_steps"]
    before, after = read_parameters(lab.folder / name), []
    for run, on in ((f"{name}-reference", "cpu"), (f"{name}-compared", device)):
        shutil.copytree(lab.folder / name, lab.folder / run)
        # cuDNN otherwise convolves in TF32, which has ten bits of precision.
        lab.train(run, f"--resume --steps {steps + more} --device {on}", NVIDIA_TF32_OVERRIDE="0")
        after.append(read_parameters(lab.folder / run))
    changed = sum(before[tensor] != after[0][tensor] for tensor in before)
    if not changed:
        raise CheckError("the update changed nothing")
    error, worst = max((relative_error(before[each], after[0][each], after[1][each]), each) for each in before)
    result = f"relative error {error:.2g}{f' in {worst}' if error else ''}, with {changed} tensors changed"
    return {"ok": error <= TOLERANCE, "result": result, "relative_error": error, "worst_tensor": worst}


def time_device(lab: Lab, run: str, device: str, seconds: float) -> Answer:
    trained = lab.train(run, f"{TIMED} --minutes {seconds / 60} --device {device}")
    rate = trained["env_steps"] / trained["seconds"]
    return {"ok": True, "result": f"{rate:,.0f} steps a second", "steps_per_second": rate}


def time_threads(lab: Lab, threads: int, seconds: float, first: Answer) -> Answer:
    """Each run takes the same steps and must learn the same. `first` keeps what the run on one thread gave."""
    if "env_steps" not in first:
        first["env_steps"] = lab.train("budget", f"{TIMED} --minutes {seconds / 60} --threads 1")["env_steps"]
    trained = lab.train(f"threads-{threads}", f"{TIMED} --steps {first['env_steps']} --threads {threads}")
    rate = trained["env_steps"] / trained["seconds"]
    speedup = rate / first.setdefault("rate", rate)
    is_same = trained["fingerprints"] == first.setdefault("fingerprints", trained["fingerprints"])
    result = f"{rate:,.0f} steps a second, {speedup:.2f} times one thread's, {'same' if is_same else 'OTHER'} weights"
    return {"ok": is_same, "result": result, "steps_per_second": rate, "speedup": speedup}


def attempt(name: str, check: Callable[..., Answer], *arguments: object) -> Answer:
    try:
        return {"check": name, **check(*arguments)}
    except CheckError as error:
        return {"check": name, "ok": False, "result": str(error)}


def run_checks(lab: Lab, device: str, updates: Sequence[str], seconds: float) -> list[Answer]:
    checks = [attempt(f"{name} update on {device}", compare_update, lab, name, device) for name in updates]
    if seconds > 0:
        for run, on in (("reference", "cpu"), ("compared", device)):
            checks.append(attempt(f"lift on {on}", time_device, lab, run, on, 2 * seconds))
        cores = len(os.sched_getaffinity(0))
        first: Answer = {}
        for threads in sorted({cores, *(2**power for power in range(cores.bit_length()))}):
            checks.append(attempt(f"lift with --threads {threads}", time_threads, lab, threads, seconds, first))
    return checks


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    parser.add_argument("--programs", type=Path, default=ROOT / "target/release", help="the folder of saccade-lab")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="what to compare with the CPU")
    parser.add_argument("--updates", nargs="*", choices=UPDATES, default=list(UPDATES), help="which to compare")
    parser.add_argument("--seconds", type=float, default=15, help="the time on one thread, or 0 to time nothing")
    options = parser.parse_args()
    program = options.programs.resolve() / "saccade-lab"
    if not (program.is_file() and os.access(program, os.X_OK)):
        parser.error(f"there is no program {program}; build it with scripts/setup, or give its folder to --programs")
    if not (0 <= options.seconds <= 60 and (options.seconds or options.updates)):
        parser.error("--seconds must be from 0 to 60, and above 0 if no update is compared")

    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        checks = run_checks(Lab(program, Path(folder)), options.device, options.updates, options.seconds)
    failed, seconds = sum(not check["ok"] for check in checks), time.monotonic() - started
    print("\n| Check | Verdict | Result |\n|---|---|---|", file=sys.stderr)
    for check in checks:
        print(f"| {check['check']} | {'pass' if check['ok'] else 'FAIL'} | {check['result']} |", file=sys.stderr)
    verdict = f"FAILED: {failed} of {len(checks)} checks" if failed else f"PASSED: all {len(checks)} checks"
    print(f"\n{verdict}, comparing {options.device} with cpu, in {seconds:.0f} s", file=sys.stderr)
    print(json.dumps({"ok": not failed, "device": options.device, "seconds": seconds, "checks": checks}))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
