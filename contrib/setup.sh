# shellcheck shell=bash
# What demo.sh, check.sh and lint.sh share: missing packages, and a build under build/.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# shellcheck disable=SC2034 # for the scripts that read this file
build_packages=(g++ make autoconf automake libtool pkg-config libltdl-dev libhwloc-dev)
# shellcheck disable=SC2034
lint_packages=(git clang-format-19 clang-tidy-19 shellcheck)
# shellcheck disable=SC2034
app_packages=(libfftw3-dev libopenblas-dev liblapacke-dev)
optional_packages=("${app_packages[@]}" catch2 libucx-dev libfabric-dev
  libopenmpi-dev openmpi-bin libpmix-dev)
# shellcheck disable=SC2034
test_packages=("${optional_packages[@]}"
  clang-19 libclang-rt-19-dev cmake graphviz groff-base jq libxml2-utils procps util-linux iproute2
  libtbb-dev mpich python3 slurm-wlm-basic-plugins liblz4-1 libreadline8
  qemu-system-x86 ibverbs-providers xz-utils)

# need PACKAGE...: installs those that are missing. Where it cannot, it lists them and goes on:
# they may be there in another form, and configure will say if they are not.
need() {
  if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    echo "This is not Debian. Make sure that you have the equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    # shellcheck disable=SC2016 # a field of dpkg-query's
    if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
      missing+=("$package")
    fi
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  echo "These packages are missing: ${missing[*]}"
  if [ "$(id -u)" != 0 ]; then
    as_root=(sudo)
    if ! sudo -n true 2>/dev/null && ! { [ -t 0 ] && sudo -v 2>/dev/null; }; then
      echo "To install them, run as root: apt-get update && apt-get install ${missing[*]}"
      echo "Going on without them."
      return
    fi
  fi
  echo "Installing them with apt-get."
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack PACKAGE...: puts their programs on PATH from build/packages, for packages that would start
# a service if they were installed. Without them, the tests that need them are skipped.
unpack() {
  local folder=$root/build/packages package program
  mkdir -p "$folder"
  for package in "$@"; do
    [ ! -e "$folder/usr/share/doc/$package" ] || continue
    (cd "$folder" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package" &&
      dpkg-deb --extract "$package"_*.deb . && rm "$package"_*.deb) ||
      echo "Going on without $package."
  done
  # The links that Debian's alternatives would make for Slurm's daemons.
  for program in "$folder"/usr/sbin/*-wlm; do
    if [ -e "$program" ]; then ln -sf "$program" "${program%-wlm}"; fi
  done
  PATH=$folder/usr/sbin:$folder/usr/bin:$PATH
}

# build NAME [CONFIGURE ARGUMENT]...: builds in build/NAME, for the prefix build/NAME/install, and
# leaves the shell there.
build() {
  local folder=$root/build/$1
  shift
  [ -x "$root/configure" ] || "$root/autogen.sh" 2>&1 | { grep -v -e installing -e libtoolize: || true; }
  mkdir -p "$folder"
  cd "$folder" || exit
  "$root/configure" --quiet --prefix="$folder/install" "$@"
  make -j"$(nproc)" --no-print-directory
}
