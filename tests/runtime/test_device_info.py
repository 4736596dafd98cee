"""What a device reports to selection."""

import wgpu

import wgpu_ops as ops


def test_every_adapter_names_its_back_end():
    for adapter in wgpu.gpu.enumerate_adapters_sync():
        backend = ops.Device.open(adapter).info.adapter_info.backend
        assert backend == adapter.info["backend_type"].lower().removesuffix("es")
