#!/usr/bin/env bash
# Checks the format and runs clang-tidy and shellcheck on all the code in the checkout.
set -euo pipefail
# shellcheck source=contrib/setup.sh
. "$(dirname "$0")/setup.sh"

need git clang-format-19 clang-tidy-19 shellcheck "${build_packages[@]}" "${test_packages[@]}"
cd "$root"
files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

echo "clang-format"
files '*.c' '*.h' '*.cpp' '*.hpp' | xargs -0 clang-format-19 --dry-run --Werror

echo "shellcheck"
files '*.sh' .ci/run | xargs -0 shellcheck --external-sources

echo "clang-tidy"
read -ra flags <<<"-I. -Iinclude -DOMPI_SKIP_MPICXX \
$(pkg-config --cflags hwloc catch2 pmix ompi-c | sed 's/\(^\| \)-I/ -idirafter /g')"
for name in VERSION CC CXX BINDIR LIBDIR INCLUDEDIR SYSCONFDIR MPI_{CPPFLAGS,LIBS,CXX_LIBS}; do
  flags+=("-DSYSTOLE_$name=\"x\"")
done
tidy() {
  files "$1" | xargs -0 -P "$(nproc)" -I {} clang-tidy-19 --quiet {} -- "$2" "${flags[@]}" 2>&1 |
    { grep -v 'warnings\? generated' || true; }
}
tidy '*.cpp' -std=c++20
tidy '*.c' -std=gnu11
