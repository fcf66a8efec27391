"""Writes a model as another trainer might: 13 numbers in, and out the last one followed by five zeros."""

import sys

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

weights = np.zeros((13, 6), np.float32)
weights[12, 0] = 1
graph = helper.make_graph(
    [helper.make_node("MatMul", ["obs", "weights"], ["mean"])],
    "policy",
    [helper.make_tensor_value_info("obs", TensorProto.FLOAT, [1, 13])],
    [helper.make_tensor_value_info("mean", TensorProto.FLOAT, [1, 6])],
    [numpy_helper.from_array(weights, "weights")],
)
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
# A second name is that of a file for its weights.
save(model, sys.argv[1], save_as_external_data=len(sys.argv) > 2, location=sys.argv[-1], size_threshold=0)
print("{}")
