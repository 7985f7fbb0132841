#!/usr/bin/env bash
# Builds Systole, installs it under build/demo/install, and runs a sort, a 3D FFT and a matrix
# multiply on every core. The multiply leaves a timeline. Arguments go to systole-sort.
set -euo pipefail
# shellcheck source=contrib/setup.sh
. "$(dirname "$0")/setup.sh"

need "${build_packages[@]}" "${app_packages[@]}"
# Debugging information would take half as long again to compile.
build demo CXXFLAGS="${CXXFLAGS--O2}"
make -s install >install.log 2>&1 || { cat install.log; exit 1; }

pes=$(($(nproc) < 2 ? 2 : $(nproc)))
echo
echo "Systole is installed in $PWD/install"

# show PROGRAM [ARGUMENT]...
show() {
  echo
  if [ ! -x "install/bin/$1" ]; then
    echo "$1 was not built: the summary above names the missing package."
    return
  fi
  echo "\$ oshrun -n $pes $*"
  install/bin/oshrun -n "$pes" "install/bin/$1" "${@:2}"
}

rm -f timeline.svg
show systole-sort "$@"
show systole-fft3d --size 128
show systole-cannon --size 2048 --tile 256 --trace timeline.svg
if [ -e timeline.svg ]; then
  echo
  echo "Open the multiply's timeline in a browser: $PWD/timeline.svg"
fi
