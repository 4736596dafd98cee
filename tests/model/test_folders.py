"""What text models share: checkpoints, tables in pieces, and imports that stay apart."""

import json
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import wgpu_ops as ops
from wgpu_models import ModelError
from wgpu_models.folders import tables
from wgpu_models.folders.checkpoint import Checkpoint
from wgpu_models.folders.folder import ModelFolder

ROWS = np.arange(44, dtype=np.float32).reshape(11, 4)


def test_a_checkpoint_in_shards_of_any_float(tmp_path):
    dtypes = {"a": ml_dtypes.bfloat16, "b": np.float16, "c": np.float64, "d": np.int8}
    for name, dtype in dtypes.items():
        save_file({name: ROWS.astype(dtype)}, tmp_path / f"{name}.safetensors")
    index = {"weight_map": {name: f"{name}.safetensors" for name in dtypes}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    checkpoint = Checkpoint(ModelFolder(tmp_path), rename=str.upper)
    for name in "ABC":
        np.testing.assert_array_equal(checkpoint.read(name, 11, 4), ROWS)
    for name, message in {"A": r"implies \[4, 11\]", "D": "is I8", "E": "lacks"}.items():
        with pytest.raises(ModelError, match=message):
            checkpoint.read(name, 4, 11)


def test_a_table_in_pieces_gives_every_row(monkeypatch):
    spans = tables.row_spans(11, 16, ops.Limits(max_storage_buffer_binding_size=70))
    assert spans == [slice(0, 4), slice(4, 8), slice(8, 11)]
    monkeypatch.setattr(tables, "row_spans", lambda *_: spans)
    ids = np.arange(12, dtype=np.int32).reshape(3, 4) * 5 % 11
    graph, table = ops.Graph(), tables.Table(ROWS, "float32", ops.default_device())
    run = graph.compile(table.look_up(graph, graph.input(ops.TensorSpec(ids.shape, "int32"))))
    np.testing.assert_array_equal(run(ids).numpy(), ROWS[ids])


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("encoders.embedder", "onnx ml_dtypes"),
        ("cli", "onnx tokenizers"),
        ("generation.generator", "onnx"),
        ("sessions.session", "tokenizers"),
    ],
)
def test_a_part_imports_only_its_own_libraries(module, unwanted):
    code = f"import sys, wgpu_models.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(loaded) & set(unwanted.split())
