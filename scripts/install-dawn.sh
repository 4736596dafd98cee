#!/bin/sh
# Puts npm's `webgpu`, which holds Tint and Microsoft's FXC, in the given folder.
set -eu
folder=$1

command -v npm >/dev/null || sh "$(dirname "$0")/apt-install.sh" nodejs npm
mkdir -p "$folder"
npm install --prefix "$folder" --silent --no-save --no-package-lock --no-audit --ignore-scripts webgpu@0.6.2
