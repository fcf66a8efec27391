"""Writes a recurrent policy as unitree_rl_lab lays its inputs out, 100 rows for it, and ONNX Runtime's actions."""

import json
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper, save

INPUTS, HIDDEN, JOINTS = 45, 16, 12
rng = np.random.default_rng(0)
shapes = {"W": (1, 3 * HIDDEN, INPUTS), "R": (1, 3 * HIDDEN, HIDDEN), "head": (HIDDEN, JOINTS)}
# They are small, so that the robot only sways where it stands.
weights = [numpy_helper.from_array(rng.normal(0, 0.08, shape).astype("f"), name) for name, shape in shapes.items()]
nodes = [
    helper.make_node("Unsqueeze", ["obs", "first"], ["sequence"]),
    helper.make_node("GRU", ["sequence", "W", "R", "", "", "h_in"], ["", "h_out"], hidden_size=HIDDEN),
    helper.make_node("Squeeze", ["h_out", "first"], ["features"]),
    helper.make_node("MatMul", ["features", "head"], ["actions"]),
]
tensors = {"obs": [1, INPUTS], "h_in": [1, 1, HIDDEN], "actions": [1, JOINTS], "h_out": [1, 1, HIDDEN]}
values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in tensors.items()]
first = numpy_helper.from_array(np.zeros(1, np.int64), "first")
graph = helper.make_graph(nodes, "walker", values[:2], values[2:], [*weights, first])
save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), "walker.onnx")

session, hidden, actions = onnxruntime.InferenceSession("walker.onnx"), np.zeros((1, 1, HIDDEN), "f"), []
rows = rng.normal(0, 1, (100, INPUTS)).astype("f")
np.savetxt("walker.csv", rows, delimiter=",")
for row in rows:
    action, hidden = session.run(None, {"obs": row[None], "h_in": hidden})
    actions += action.ravel().tolist()
print(json.dumps(actions))
