"""Checks a policy file with ONNX's own checker, and replays its reference cases in ONNX's own evaluator."""

import base64
import json
import sys

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

model = onnx.load(sys.argv[1])
onnx.checker.check_model(model, full_check=True)

metadata = {entry.key: entry.value for entry in model.metadata_props}
cameras = json.loads(metadata["saccade.contract"])["cameras"]
errors = []
for case in json.loads(metadata["saccade.reference"]):
    inputs = {"state": np.array([case["state"]], np.float32)} if case["state"] else {}
    for camera, image in zip(cameras, case["images"], strict=True):
        frames = [camera["frames"]] if "frames" in camera else []
        shape = (1, *frames, camera["view"]["height"], camera["view"]["width"], -1)
        inputs[f"image_{camera['name']}"] = np.frombuffer(base64.b64decode(image), np.uint8).reshape(shape)
    (action,) = ReferenceEvaluator(model).run(["action"], inputs)
    errors.append(float(np.abs(action[0] - case["action"]).max()))
print(json.dumps({"max_abs_error": max(errors)}))
