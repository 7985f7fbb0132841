#!/usr/bin/env bash
# Builds Systole under build/check and runs all the tests. Arguments go to configure.
set -euo pipefail
# shellcheck source=contrib/setup.sh
. "$(dirname "$0")/setup.sh"

need "${build_packages[@]}" "${test_packages[@]}"
build check "$@"
make -j"$(nproc)" --no-print-directory check
