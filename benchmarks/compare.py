"""Times `saccade run` and then the usual Python step, on one frame from the twin. scripts/bench-step runs this."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from lab import start_twin

EPISODES = 5


def answer(*command: str | Path) -> Any:
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main(programs: Path, policy: Path, folder: Path) -> None:
    saccade, lab, robot = programs / "saccade", programs / "saccade-lab", folder / "robot.toml"
    with start_twin(str(programs), policy) as twin:
        ready = twin.ready
        answer(saccade, "check", "--json", "--robot", ready["robot_file"], "--snapshots", folder / "frames")
        # From here on the twin only runs the arm, for ours and the peer's alike, and both get the one picture.
        # Neither writes a setpoint, as no robot is driven on a picture that repeats.
        twin.tell("fault frozen-camera")
        robot.write_text(Path(ready["robot_file"]).read_text().replace(ready["camera"], str(folder / "frames")))
        flags = ("--dry-run", "--record", folder / "ours.rrd")
        ours = answer(saccade, "run", policy, "--json", "--robot", robot, "--episodes", str(EPISODES), *flags)
        frame, peer_script = next((folder / "frames").iterdir()), Path(__file__).with_name("step.py")
        peer = answer(sys.executable, peer_script, policy, robot, frame, folder / "peer.rrd", str(ours["steps"]))
    ours["image_ms"] = answer(saccade, "inspect", "--json", folder / "ours.rrd")["image_ms"]
    trial = answer(lab, "trial", policy, "--json", "--episodes", str(EPISODES), "--record", folder / "trial.rrd")

    print(f"{'':22}{'p50 ms':>8}{'p99 ms':>8}{'image ms':>10}{'peak MB':>9}{'speed-up':>10}")
    for name, result in [("Python", peer), ("saccade", ours), ("saccade, in a trial", trial)]:
        step, image = result["compute_ms"], result.get("image_ms", {}).get("p50", float("nan"))
        speed_up = peer["compute_ms"]["p50"] / step["p50"]
        memory = result["peak_memory_mb"]
        print(f"{name:22}{step['p50']:8.2f}{step['p99']:8.2f}{image:10.2f}{memory:9.0f}{speed_up:10.1f}")
    print(f"saccade was ready to arm {trial['ready_seconds']:.2f} s after it started.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch))
