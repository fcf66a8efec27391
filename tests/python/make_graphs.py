"""Writes graphs in the forms that exporters use, and prints what ONNX Runtime gives for each."""

import json
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime
from onnx import TensorProto, checker, helper, numpy_helper, save

rng = np.random.default_rng(0)
node = helper.make_node


def session(name, nodes, inputs, outputs, weights):
    def values(shapes):
        return [helper.make_tensor_value_info(key, TensorProto.FLOAT, shape) for key, shape in shapes.items()]

    constants = [numpy_helper.from_array(np.float32(value), key) for key, value in weights.items()]
    graph = helper.make_graph(nodes, name, values(inputs), values(outputs), constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    checker.check_model(model)
    save(model, f"{name}.onnx")
    return onnxruntime.InferenceSession(f"{name}.onnx")


def lstm():
    """Its hidden states come first, and its outputs are in another order than its inputs."""
    state = [1, "batch", 3]
    nodes = [node("LSTM", ["obs", "w", "r", "", "", "h0", "c0"], ["", "hn", "cn"], hidden_size=3)]
    nodes.append(node("MatMul", ["hn", "head"], ["action"]))
    weights = {"w": rng.normal(size=(1, 12, 2)), "r": rng.normal(size=(1, 12, 3)), "head": rng.normal(size=(3, 2))}
    inputs = {"h0": state, "c0": state, "obs": [1, "batch", 2]}
    run = session("lstm", nodes, inputs, {"cn": state, "hn": state, "action": [1, "batch", 2]}, weights).run
    rows = rng.normal(size=(20, 1, 1, 2)).astype(np.float32)
    np.savetxt("lstm.csv", rows[:, 0, 0], delimiter=",")
    h = c = np.zeros((1, 1, 3), np.float32)
    for row in rows:
        c, h, action = run(None, {"obs": row, "h0": h, "c0": c})
        yield from action.ravel().tolist()


def cnn(name, divisor):
    """It takes planes of floats, which are bytes if it divides them by 255 itself."""
    nodes = [node("Div", ["pixels", "divisor"], ["scaled"]), node("Conv", ["scaled", "kernel"], ["planes"])]
    nodes += [node("Flatten", ["planes"], ["features"]), node("Add", ["features", "joints"], ["action"])]
    weights = {"divisor": divisor, "kernel": rng.normal(size=(2, 3, 8, 16)) / 20}
    run = session(name, nodes, {"joints": [1, 2], "pixels": [1, 3, 8, 16]}, {"action": [1, 2]}, weights).run
    planes = cv2.imread("frame.jpg", cv2.IMREAD_COLOR_RGB).transpose(2, 0, 1)[None] * (divisor / 255)
    return run(None, {"joints": np.float32([[1, -1]]), "pixels": np.float32(planes)})[0].ravel().tolist()


whole_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
cv2.imwrite("frame.jpg", rng.integers(0, 256, (8, 16, 3), np.uint8), whole_colour)
print(json.dumps({"lstm": list(lstm()), "unit": cnn("unit", 1), "bytes": cnn("bytes", 255)}))
