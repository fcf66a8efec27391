"""Reads a run folder with TensorBoard's, Stable-Baselines3's and NumPy's own readers."""

import importlib.util
import json
import os
import sys

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

folder = sys.argv[1]
events = EventAccumulator(folder, size_guidance={"scalars": 0}).Reload()

# By its path, because importing the whole package needs PyTorch.
source = os.environ["PYTHONPATH"] + "-bare/stable_baselines3/common/monitor.py"
spec = importlib.util.spec_from_file_location("monitor", source)
monitor = importlib.util.module_from_spec(spec)
spec.loader.exec_module(monitor)

scalars = {tag: [[event.step, event.value] for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
episodes = json.loads(monitor.load_results(folder).to_json(orient="records"))
evaluations = {name: array.tolist() for name, array in np.load(f"{folder}/evaluations.npz").items()}
with open("read.json", "w") as file:
    json.dump({"scalars": scalars, "episodes": episodes, "evaluations": evaluations}, file)
print("{}")
