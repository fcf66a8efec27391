"""Measures `saccade run` against the Go2's twin, in real time: its trials, and how soon it damps after each fault.

Usage: go2.py PROGRAMS_FOLDER FIRST_SEED [walk|terrain|blank|damping...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lab import ask, ask_unchecked, start_twin

TRIALS = {
    "walk": "go2-walk --episodes 24",
    "terrain": "go2-terrain --episodes 20",
}
FAULTS = "tipped stale-state hot-servo=1 battery=5 lost-remote stop-button other-writer frozen-camera SIGKILL"


def trial(programs: str, name: str, seed: int, folder: Path) -> None:
    result = ask(programs, "trial", *TRIALS[name].split(), "--seed", seed, "--record", folder / f"{name}.rrd")
    keys = ["successes", "episodes", "terminated", "speed_error", "compute_ms", "missed_deadlines", "peak_memory_mb"]
    print(name, {key: result[key] for key in keys}, "".join("-+"[it] for it in result["succeeded"]), flush=True)


def blank(programs: str, seed: int) -> None:
    """A trial with a fault ends at its first fall, so each has one episode."""
    words = ["trial", "go2-terrain", "--episodes=1", "--fault=grey-image"]
    results = (ask_unchecked(programs, *words, f"--seed={seed + index}") for index in range(10))
    print("blank", sum(result["successes"] for result in results), "of 10", flush=True)


def damping_ms(programs: str, policy: Path, fault: str, seed: int) -> float:
    """By the twin's clock, from the fault to the first damping command's effect on its motors."""
    with start_twin(programs, policy, f"--seed={seed}") as twin:
        words = [f"{programs}/saccade", "run", str(policy), "--robot", twin.ready["robot_file"], "--events=/dev/stdout"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as run:
            assert run.stdout is not None and any("episode_start" in line for line in run.stdout)
            time.sleep(0.5)
            twin.tell("mark" if fault == "SIGKILL" else f"fault {fault}")
            if fault == "SIGKILL":
                run.kill()
        time.sleep(0.5)
        return float(twin.tell("truth")["damping_after_ms"])


def main(programs: str, first_seed: str, *chosen: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder, seed = Path(temporary), int(first_seed)
        for name in chosen or [*TRIALS, "blank", "damping"]:
            if name in TRIALS:
                trial(programs, name, seed, folder)
            elif name == "blank":
                blank(programs, seed)
            else:
                policy = Path(ask(programs, "policies", "go2-terrain", "-o", folder / "policy.onnx")["policy"])
                for fault in FAULTS.split():
                    print(fault, [damping_ms(programs, policy, fault, seed + index) for index in range(2)], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
