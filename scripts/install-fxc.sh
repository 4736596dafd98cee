#!/bin/sh
# Sets up Windows' Python and wgpu under Wine, with Microsoft's FXC. The arguments are the folder
# to fill, the folder that install-dawn.sh filled, and a Python whose release of wgpu to use.
set -eu
folder=$(realpath -m "$1")
dawn=$2
python=$3
windows_python=3.11

if ! command -v micromamba >/dev/null; then
    echo "Install micromamba and put it on PATH: it fetches conda-forge's Python for Windows." >&2
    exit 1
fi
# Wine's DirectX 12 runs on Vulkan, and finds its adapter through a display.
sh "$(dirname "$0")/apt-install.sh" wine wine64 xvfb xauth binutils libvulkan1 mesa-vulkan-drivers

rm -rf "$folder"
micromamba create --yes --quiet --prefix "$folder/python" --platform win-64 \
    --override-channels --channel conda-forge "python=$windows_python"
"$python" -m pip install --quiet --disable-pip-version-check --only-binary :all: \
    --platform win_amd64 --python-version "$windows_python" --target "$folder/python/Lib/site-packages" \
    "wgpu==$("$python" -c 'import wgpu; print(wgpu.__version__)')"
cp "$dawn/node_modules/webgpu/dist/win32-x64/d3dcompiler_47.dll" "$folder/python"

# Rust takes random numbers from a library that Wine 8 lacks. This one has no code: it only forwards.
cat >"$folder/bcryptprimitives.def" <<'DEFINITION'
LIBRARY bcryptprimitives.dll
EXPORTS ProcessPrng = advapi32.SystemFunction036
DEFINITION
ld -m i386pep --dll --entry 0 -o "$folder/python/bcryptprimitives.dll" "$folder/bcryptprimitives.def"

export WINEPREFIX="$folder/wine" WINEDEBUG=-all
# Without .NET and the browser engine, which Wine would offer to download.
WINEDLLOVERRIDES='mscoree,mshtml=' xvfb-run --auto-servernum sh -c 'wineboot --init && wineserver --wait'
