"""Makes pipelines on DirectX 12, in Windows' Python. See compilers.py for the protocol."""

import json
import sys
from pathlib import Path

import wgpu


def main(file: str) -> None:
    adapters = wgpu.gpu.enumerate_adapters_sync()
    direct = [adapter for adapter in adapters if adapter.info["backend_type"] == "D3D12"]
    if not direct:
        sys.exit(f"wgpu has no D3D12 adapter, only {[adapter.summary for adapter in adapters]}")
    device = direct[0].request_device_sync()
    for wgsl in json.loads(Path(file).read_text(encoding="utf-8")):
        message = None
        try:
            stage = {"module": device.create_shader_module(code=wgsl), "entry_point": "main"}
            device.create_compute_pipeline(layout="auto", compute=stage)
        except wgpu.GPUError as error:
            message = str(error)
        print(json.dumps(message), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
