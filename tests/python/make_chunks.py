"""Writes a model whose output is a chunk of four actions for two joints: its one input times 1 to 8."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

graph = helper.make_graph(
    [helper.make_node("Mul", ["obs", "factors"], ["actions"])],
    "policy",
    [helper.make_tensor_value_info("obs", TensorProto.FLOAT, [1, 1])],
    [helper.make_tensor_value_info("actions", TensorProto.FLOAT, [1, 4, 2])],
    [numpy_helper.from_array(np.arange(1, 9, dtype=np.float32).reshape(1, 4, 2), "factors")],
)
save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")
print("{}")
