"""Records a trial, exports it, and compares what LeRobot's own loader reads with what Rerun's own reads.

Usage: lerobot_export.py PROGRAMS_FOLDER RERUN_PYTHON_FOLDER

LeRobot pins an older Rerun, so the recording is read in another process.
"""

import base64
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"

import numpy as np
from lab import Answer, ask
from PIL import Image


def in_lerobots_units(angles: list[float], robot: Answer) -> list[float]:
    """By LeRobot's own conversion from ticks."""
    from lerobot.motors import Motor, MotorCalibration, MotorNormMode
    from lerobot.motors.feetech import FeetechMotorsBus

    motors, calibration, ticks = {}, {}, {}
    for joint, servo, angle in zip(robot["joints"], robot["servos"], angles, strict=True):
        name, number, zero = joint["name"], servo["actuator"]["id"], servo["actuator"]["zero_tick"]
        low, high = servo["sweep"]["ticks"]
        mode = MotorNormMode.RANGE_0_100 if name == "gripper" else MotorNormMode.DEGREES
        motors[name], calibration[name] = Motor(number, "sts3215", mode), MotorCalibration(number, 0, 0, low, high)
        ticks[number] = zero + angle * 2048 / np.pi
    return list(FeetechMotorsBus("", motors, calibration)._normalize(ticks).values())


def main(programs: str, rerun_python: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        os.environ["HF_HOME"] = str(folder / "cache")
        from lerobot.datasets.lerobot_dataset import LeRobotDataset

        ask(programs, "trial", "so101-lift", "--episodes", 2, "--record", folder / "run.rrd")
        for source, name in ((folder / "run.rrd", "recorded"), ("so101-lift", "simulated")):
            ask(programs, "dataset", "export", source, "--format", "lerobot", "--episodes", 2, "-o", folder / name)
        reader = [sys.executable, "-B", str(Path(__file__).with_name("read_recording.py")), str(folder / "run.rrd")]
        environment = os.environ | {"PYTHONPATH": f"{rerun_python}:{rerun_python}/rerun_sdk"}
        recording = json.loads(subprocess.run(reader, check=True, stdout=subprocess.PIPE, env=environment).stdout)

        dataset, steps = LeRobotDataset("local/recorded", root=folder / "recorded"), recording["steps"]
        assert (dataset.num_episodes, len(dataset), dataset.fps) == (2, len(steps), 20)
        worst = dict.fromkeys(["image", "observation.state", "action", "timestamp"], 0.0)
        for index, step in enumerate(steps):
            frame, first = dataset[index], steps[index - step["decision"]["step"]]
            assert (frame["episode_index"], frame["frame_index"]) == (step["episode"], step["decision"]["step"])
            image = np.asarray(Image.open(io.BytesIO(base64.b64decode(step["jpeg"]))))
            errors = {
                "image": (frame["observation.images.wrist"].permute(1, 2, 0).numpy() * 255).round() - image,
                "observation.state": frame["observation.state"].numpy()
                - in_lerobots_units(step["position"], recording["robot"]),
                "action": frame["action"].numpy() - in_lerobots_units(step["goal"], recording["robot"]),
                "timestamp": float(frame["timestamp"]) - (step["time"] - first["time"]),
            }
            worst = {name: max(error, float(np.abs(errors[name]).max())) for name, error in worst.items()}
        print(f"{len(steps)} frames of `{dataset[0]['task']}`; the largest differences are {worst}")
        assert max(worst.values()) < 1e-4

        chunks = {"action": [step / 20 for step in range(10)]}
        simulated = LeRobotDataset("local/simulated", root=folder / "simulated", delta_timestamps=chunks)
        assert simulated[5]["action"].shape == (10, 6)
        assert simulated.meta.stats["observation.images.wrist"]["mean"].shape == (3, 1, 1)
        print(f"{len(simulated)} simulated frames load, with chunks of actions as ACT takes them")


if __name__ == "__main__":
    main(*sys.argv[1:])
