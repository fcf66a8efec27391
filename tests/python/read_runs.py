"""Reads run folders with TensorBoard's, Stable-Baselines3's and NumPy's own readers."""

import importlib.util
import json
import os
import sys

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

# By its path, because importing the whole package needs PyTorch.
source = os.environ["PYTHONPATH"] + "-bare/stable_baselines3/common/monitor.py"
spec = importlib.util.spec_from_file_location("monitor", source)
monitor = importlib.util.module_from_spec(spec)
spec.loader.exec_module(monitor)


def read(folder: str) -> dict[str, object]:
    events = EventAccumulator(folder, size_guidance={"scalars": 0}).Reload()
    scalars = {tag: [[event.step, event.value] for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
    episodes = json.loads(monitor.load_results(folder).to_json(orient="records"))
    evaluations = {name: array.tolist() for name, array in np.load(f"{folder}/evaluations.npz").items()}
    return {"scalars": scalars, "episodes": episodes, "evaluations": evaluations}


print(json.dumps([read(folder) for folder in sys.argv[1:]]))
