"""Software adapters besides the usual one. The environment picks one, for child processes too."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Adapter:
    name: str
    """Part of wgpu's summary of it."""
    drivers: Mapping[str, str] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        return {"WGPUPY_WGPU_ADAPTER_NAME": self.name, **self.drivers}


ADAPTERS = {
    "swiftshader": Adapter(
        "SwiftShader", {"VK_ICD_FILENAMES": "/usr/lib/chromium/vk_swiftshader_icd.json"}
    ),
    "opengl": Adapter("OpenGL", {"LIBGL_ALWAYS_SOFTWARE": "1"}),
}
