"""Hides one cause at a time in the twin, and counts how often `diagnose` and `check` find it.

Usage: diagnosis.py PROGRAMS_FOLDER causes|camera FIRST_SEED [POLICY]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from lab import ask, ask_unchecked, start_twin

SEEDS = 5
EPISODES = 3
# Each seed takes the next of a cause's faults. A camera is knocked after arming, or the robot would not move at all.
FAULTS = {
    "moved-camera": ["moved-camera=30,0@0", "moved-camera=0,5@0"],
    "zero-off": ["zero-off=2,8", "zero-off=3,-8", "zero-off=4,8", "zero-off=5,-8", "zero-off=3,8"],
    "soft-servos": ["soft-servos=0.5"],
    "delay": ["camera-delay=150", "command-delay=150"],
    "dim-light": ["dim-light=0.3"],
    "object-colour": [f"object-colour=#{colour}" for colour in ("2040d0", "20a040", "e0d020", "8030c0", "303030")],
    "none": [],
}
MOVES = ["20,0", "0,3"]
LIGHTS = [1, 0.6, 0.35, 0.8]


def causes(programs: str, first_seed: int, policy: str, folder: Path) -> None:
    print("| Hidden cause | Ranked first | Otherwise |\n|---|---|---|", flush=True)
    for cause, faults in FAULTS.items():
        found = []
        for index in range(SEEDS):
            recording, flags = folder / f"{cause}-{index}.rrd", ["--episodes", EPISODES, "--seed", first_seed + index]
            flags += ["--fault", faults[index % len(faults)]] if faults else []
            ask_unchecked(programs, "trial", policy, "--record", recording, *flags)
            diagnosis = ask_unchecked(programs, "diagnose", recording)
            found.append(diagnosis["causes"][0]["cause"] if "causes" in diagnosis else "an error")
        others = ", ".join(name for name in found if name != cause)
        print(f"| {cause} | {found.count(cause)} of {SEEDS} | {others} |", flush=True)


def has_moved(programs: str, policy: Path, seed: int, faults: list[str], reference: Path) -> bool:
    """With the reference view of another seed's room, whose lamp and clutter are elsewhere."""
    with start_twin(programs, policy, f"--seed={seed}", *(f"--fault={fault}" for fault in faults)) as twin:
        robot = Path(twin.ready["robot_file"])
        own, taken = (file.read_text().partition("[cameras.reference]") for file in (robot, reference))
        robot.write_text("".join(own[:2]) + taken[2])
        findings = ask_unchecked(programs, "check", policy, "--robot", robot, program="saccade")["findings"]
    return any((finding["check"], finding["level"]) == ("camera_moved", "error") for finding in findings)


def camera(programs: str, first_seed: int, name: str, folder: Path) -> None:
    policy, reference = Path(name), folder / "reference.toml"
    if not policy.is_file():
        policy = Path(ask(programs, "policies", name, "-o", folder / "policy.onnx")["policy"])
    caught = alarms = 0
    for index in range(40):
        seed, light = first_seed + index, f"dim-light={LIGHTS[index // 2 % len(LIGHTS)]}"
        if index % 4 == 0:
            with start_twin(programs, policy, f"--seed={seed + 1000}") as twin:
                shutil.copy(twin.ready["robot_file"], reference)
        alarms += has_moved(programs, policy, seed, [light], reference)
        if index < 20:
            caught += has_moved(programs, policy, seed, [light, f"moved-camera={MOVES[index % 2]}"], reference)
    print(f"{name}: {caught} of 20 moves were caught, with {alarms} false alarms in 40")


def main(programs: str, what: str, first_seed: str, policy: str = "so101-lift") -> None:
    with tempfile.TemporaryDirectory() as temporary:
        {"causes": causes, "camera": camera}[what](programs, int(first_seed), policy, Path(temporary))


if __name__ == "__main__":
    main(*sys.argv[1:])
