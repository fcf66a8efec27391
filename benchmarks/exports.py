"""Exports an MLP, a CNN and an LSTM with PyTorch's default options, wraps each, and compares it with ONNX Runtime.

Usage: exports.py PROGRAMS_FOLDER
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import torch
from lab import ask
from PIL import Image
from torch import Tensor, nn

JOINTS, HIDDEN, SIDE, STEPS = 6, 32, 32, 100
JOINT = '{{ name = "j{}", range = [-2, 2], max_speed = 3, max_acceleration = 30 }}'
CONTRACT = f"""format = 2
control_period = 0.02
start_pose = {[0] * JOINTS}
joints = [{", ".join(map(JOINT.format, range(JOINTS)))}]
observation = [{{ term = "joint_position" }}]
action = {{ kind = "joint_position", offset = 0, scale = 1 }}
"""
CAMERA = f'cameras = [{{ name = "eye", view = {{ width = {SIDE}, height = {SIDE}, fx = 30, fy = 30, cx = 15.5, cy = 15.5 }} }}]'


def mlp(inputs: int) -> Any:
    return nn.Sequential(nn.Linear(inputs, 256), nn.ELU(), nn.Linear(256, JOINTS), nn.Tanh())


class Cnn(nn.Module):  # type: ignore[misc]  # The lints run without PyTorch.
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(3, 16, 8, 4), nn.ReLU(), nn.Conv2d(16, 8, 3, 2), nn.ReLU(), nn.Flatten())
        self.head = mlp(72 + JOINTS)

    def forward(self, obs: Tensor, image: Tensor) -> Any:
        return self.head(torch.cat([self.encoder(image), obs], 1))


class Lstm(nn.Module):  # type: ignore[misc]  # The lints run without PyTorch.
    def __init__(self) -> None:
        super().__init__()
        self.memory, self.head = nn.LSTM(JOINTS, HIDDEN, num_layers=2), mlp(HIDDEN)

    def forward(self, obs: Tensor, h: Tensor, c: Tensor) -> Any:
        latent, (h, c) = self.memory(obs[None], (h, c))
        return self.head(latent[0]), h, c


def largest_difference(programs: str, module: Any, more: list[Tensor], folder: Path) -> float:
    model, rng, sees = folder / "model.onnx", np.random.default_rng(0), isinstance(module, Cnn)
    torch.onnx.export(module.eval(), (torch.zeros(1, JOINTS), *more), model)
    (folder / "contract.toml").write_text(CONTRACT + (CAMERA if sees else ""))
    session, carried = onnxruntime.InferenceSession(model), [tensor.numpy() for tensor in more]
    rows, expected = [], []
    for step in range(STEPS):
        obs = rng.normal(size=(1, JOINTS)).astype(np.float32)
        rows.append({"joint_position": obs[0].tolist()})
        if sees:
            rows[-1]["image_eye"] = frame = f"{step}.jpg"
            Image.fromarray(rng.integers(0, 256, (SIDE, SIDE, 3), np.uint8)).save(folder / frame, subsampling=0)
            carried = [np.asarray(Image.open(folder / frame), np.float32).transpose(2, 0, 1)[None] / 255]
        names = [tensor.name for tensor in session.get_inputs()]
        action, *carried = session.run(None, dict(zip(names, [obs, *carried], strict=True)))
        expected.append(action[0])
    (folder / "rows.json").write_text(json.dumps(rows))
    policy = ask(programs, "wrap", model, "--contract", folder / "contract.toml", program="saccade")["policy"]
    for exported in folder.glob("model.onnx*"):
        exported.unlink()
    actions = ask(programs, "infer", policy, folder / "rows.json", program="saccade")["actions"]
    return float(np.abs(np.array(actions) - expected).max())


def main(programs: str) -> None:
    torch.manual_seed(0)
    states = [torch.zeros(2, 1, HIDDEN) for _ in range(2)]
    networks = {"MLP": (mlp(JOINTS), []), "CNN": (Cnn(), [torch.zeros(1, 3, SIDE, SIDE)]), "LSTM": (Lstm(), states)}
    for name, (module, more) in networks.items():
        with tempfile.TemporaryDirectory() as folder:
            difference = largest_difference(programs, module, more, Path(folder))
        print(f"{name} from PyTorch {torch.__version__}: the largest difference in {STEPS} steps is {difference:.0e}")
        if not difference < 1e-5:
            sys.exit(f"the {name} differs")


if __name__ == "__main__":
    main(*sys.argv[1:])
