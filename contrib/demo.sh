#!/usr/bin/env bash
# Builds Systole, installs it under build/demo/install, and sorts keys on every core.
# Arguments go to systole-sort.
set -euo pipefail
# shellcheck source=contrib/setup.sh
. "$(dirname "$0")/setup.sh"

need "${build_packages[@]}"
build demo
make -s install >install.log 2>&1 || { cat install.log; exit 1; }

pes=$(($(nproc) < 2 ? 2 : $(nproc)))
echo
echo "Systole is installed in $PWD/install"
echo "\$ oshrun -n $pes systole-sort $*"
install/bin/oshrun -n "$pes" install/bin/systole-sort "$@"
