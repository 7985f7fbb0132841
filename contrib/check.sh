#!/usr/bin/env bash
# Builds Systole under build/check and runs all the tests. Arguments go to configure. With
# --lint as the first, the linters must pass too.
set -euo pipefail
# shellcheck source=contrib/setup.sh
. "$(dirname "$0")/setup.sh"

need "${build_packages[@]}" "${test_packages[@]}"
unpack slurmctld slurmd slurm-client
export TEST_GUEST=$root/build/guest
"$root/test/rdma.sh" --prepare "$TEST_GUEST" || echo "Going on without an emulated RDMA card."

# The linters use the core that configuring, linking and installing leave idle. They are done before
# the tests start, as a busy neighbour makes each of a job's waits take a time slice.
linters=
if [ "${1-}" = --lint ]; then
  shift
  need "${lint_packages[@]}"
  mkdir -p "$root/build"
  "$root/contrib/lint.sh" >"$root/build/lint.log" 2>&1 &
  linters=$!
  trap 'wait; cat "$root/build/lint.log"' EXIT
fi

build check "$@"
make -j"$(nproc)" --no-print-directory check-build
if [ -n "$linters" ]; then
  wait "$linters"
  trap - EXIT
  cat "$root/build/lint.log"
fi
echo "Built after $SECONDS s."

make --no-print-directory check-run
