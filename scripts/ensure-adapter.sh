#!/bin/sh
# Makes sure that wgpu has an adapter. The argument is a Python that has wgpu.
set -eu
python=$1

# An OpenGL adapter does not count: it has neither float16 nor subgroups.
has_adapter() {
    "$python" -c '
import sys, wgpu
adapters = wgpu.gpu.enumerate_adapters_sync()
sys.exit(all(adapter.info["backend_type"] == "OpenGL" for adapter in adapters))
' 2>/dev/null
}

has_adapter && exit 0

if command -v apt-get >/dev/null; then
    echo "No GPU adapter found. The software Vulkan driver will stand in for one."
    sh "$(dirname "$0")/apt-install.sh" mesa-vulkan-drivers libvulkan1
    has_adapter && exit 0
fi

cat >&2 <<'MESSAGE'
wgpu finds no adapter. Install your GPU's driver, or a Vulkan loader and Mesa's software driver:
  Debian, Ubuntu  apt-get install libvulkan1 mesa-vulkan-drivers
  Fedora          dnf install vulkan-loader mesa-vulkan-drivers
  Arch            pacman -S vulkan-icd-loader vulkan-swrast
MESSAGE
exit 1
