"""One operator of ONNX Runtime on the CPU."""

import onnx
import onnxruntime
import torch


def onnx_operator(name, inputs, **attributes):
    """A function from arrays with the types of `inputs` to a tensor."""
    helper = onnx.helper
    names = [f"input{i}" for i in range(len(inputs))]
    types = [helper.np_dtype_to_tensor_dtype(array.dtype) for array in inputs]
    graph = helper.make_graph(
        [helper.make_node(name, names, ["output"], **attributes)],
        name,
        [helper.make_tensor_value_info(*pair, None) for pair in zip(names, types, strict=True)],
        [helper.make_tensor_value_info("output", types[0], None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Its idle threads would otherwise slow down whatever is timed next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda *arrays: torch.from_numpy(
        session.run(None, dict(zip(names, arrays, strict=True)))[0]
    )
