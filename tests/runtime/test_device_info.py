"""What a device reports to selection."""

from types import SimpleNamespace

import pytest
import wgpu

import wgpu_ops as ops
from wgpu_opgen.runtime.gpu import adapters


def test_every_adapter_names_its_back_end():
    for adapter in wgpu.gpu.enumerate_adapters_sync():
        backend = ops.Device.open(adapter).info.adapter_info.backend
        assert backend == adapter.info["backend_type"].lower().removesuffix("es")


def test_subgroup_sizes_come_only_with_subgroups(minimal_device):
    adapter = minimal_device.info.adapter_info
    assert (adapter.subgroup_min_size, adapter.subgroup_max_size) == (None, None)
    assert "subgroup_id" not in minimal_device.info.wgsl_language_features


@pytest.mark.parametrize(
    ("vendor_id", "name", "expected"),
    [
        (0x10DE, "H100", ("nvidia", 32, 32)),
        (0x8086, "Arc A770", ("intel", 8, 32)),
        (0x1002, "Radeon RX 7900", ("amd", 32, 64)),
        (0, "Apple M2", ("apple", 32, 32)),
        (0, "Intel(R) UHD Graphics 630", ("intel", 8, 32)),
        (0x5143, "Adreno 740", ("qualcomm", 4, 128)),
        (0, "Unheard of", ("", 4, 128)),
    ],
)
def test_a_card_reports_every_width_that_a_pipeline_may_get(device, vendor_id, name, expected):
    card = {"vendor_id": vendor_id, "vendor": "", "device": name, "adapter_type": "DiscreteGPU"}
    adapter = SimpleNamespace(info={**device.gpu.adapter.info, **card})
    gpu = SimpleNamespace(adapter=adapter, features={"subgroup"}, limits=device.gpu.limits)
    info = adapters.describe(gpu).adapter_info
    assert (info.vendor, info.subgroup_min_size, info.subgroup_max_size) == expected
