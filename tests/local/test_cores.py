"""The search models keep to the cores that the process may use, as in a container."""

import os

import pytest
from onnx import TensorProto, helper

from sourcewise.local.bert import IR_VERSION
from sourcewise.local.encoder import _session

CHOSEN_BY_THE_RUNTIME = 0


@pytest.mark.parametrize(("allowed", "threads"), [(2, 2), (8, CHOSEN_BY_THE_RUNTIME)])
def test_a_search_model_has_a_thread_for_each_core_that_is_allowed(monkeypatch, tmp_path, allowed, threads):
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)), raising=False)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "copy", [x], [y])
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", 17)])
    path = tmp_path / "copy.onnx"
    path.write_bytes(model.SerializeToString())
    assert _session(path).get_session_options().intra_op_num_threads == threads
