# shellcheck shell=bash
# The applications. Each checks its own result; the tests of faults show that those checks work.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
runs together '.*_(refuses|notices)_.*'
runs alone '.*_over_.*'

needs_app() {
  [ -x "$PREFIX/bin/systole-$1" ] || skip "systole-$1 is not built: configure's summary says why"
}

# launches STATUS PES APP [ARGUMENT]...
launches() {
  needs_app "$3"
  expect "$1" oshrun -n "$2" "systole-$3" "${@:4}"
}

# solves PES APP [ARGUMENT]...
solves() {
  launches 0 "$@"
  has out "pes $1" "result correct"
  [ ! -s err ] || fail "a warning from $*"
}

# solves_over COMPONENT APP [ARGUMENT]...: on two hosts, one of them with two PEs.
solves_over() {
  needs_app "$2"
  over "$1"
  among 2 0 oshrun -n 3 --host h1:2,h2:1 "systole-$2" "${@:3}"
  has out "result correct"
}

# notices FAULT APP [ARGUMENT]...
notices() {
  needs_app "$2"
  [ -e faults.so ] || expect 0 cc -shared -fPIC "$SOURCE/apps/faults.c" -o faults.so
  FAULT=$1 LD_PRELOAD=$PWD/faults.so ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0 \
    expect 1 "systole-$2" "${@:3}"
  has out "result WRONG"
}

# refuses TEXT APP [ARGUMENT]...: one of the PEs says why.
refuses() {
  launches 2 2 "${@:2}"
  count 1 err "$1"
}

value_of() { awk -v name="$1" '$1 == name { print $2 }' out; }

# ---- systole-sort ----

sorts() {
  solves "$1" sort --keys "$2" --repeat=2
  has out "keys $2" keys_per_second
}
define sort_on_1 sorts 1 100000
define sort_on_3 sorts 3 1000001
define sort_of_nothing sorts 2 0
define sort_with_more_pes_than_keys sorts 64 5

# reads TEXT APP [ARGUMENT]...: the report shows that the options were read.
reads() {
  solves 2 "${@:2}"
  has out "$1"
}
define sort_takes_an_equals_sign reads "keys 999" sort --keys=999 --repeat=1
define fft_takes_an_equals_sign reads "size 8x4x6" fft3d --size=8x4x6 --decomposition=slab
define cannon_takes_an_equals_sign reads "size 8" cannon --size=8 --tile=4
define qr_takes_an_equals_sign reads "size 8" qr --size=8 --tile=4 --stack=1

test_sort_refuses_bad_arguments() {
  refuses "'12x'" sort --keys 12x
  refuses "--repeat takes a whole number from 1, not ''" sort --repeat
  refuses "unknown argument '--key'" sort --key 1
  launches 1 2 sort --keys 99999999999999
  has err SHMEM_SYMMETRIC_SIZE
  launches 0 2 sort --help
  count 1 out usage:
}

# ---- systole-fft3d ----

test_fft_takes_any_grid_and_pe_count() {
  local job way
  # PES:GRID. Even, prime and flat grids; several slices; planned by measuring; idle PEs.
  for job in 1:8 2:64x48x40 3:17x13x11 4:1x1x1 4:2x3x70 5:3x40x1 6:40x64x33 7:4; do
    for way in slab pencil; do
      solves "${job%:*}" fft3d --size "${job#*:}" --repeat 2 --decomposition "$way"
      has out "decomposition $way"
    done
  done
  grep -qE '^fft [0-9]+\.[0-9]+$' out || fail "no time"
}

test_fft_redistributes_blocks() {
  solves 8 fft3d --size 9x10x11 --field-in-blocks --spectrum-in-blocks --pencils 2x3
  has out "field_parts 2x2x2" "spectrum_parts 2x2x2"
  solves 6 fft3d --size 60x45x64 --field-in-blocks --pencils 3x2
  has out "spectrum_parts 1x3x2"
  solves 3 fft3d --size 5x4x50 --spectrum-in-blocks --decomposition slab
  has out "field_parts 3x1x1" "spectrum_parts 1x1x3"
}

test_fft_picks_pencils_when_slabs_would_leave_pes_idle() {
  solves 4 fft3d --size 32
  has out "decomposition slab"
  solves 9 fft3d --size 3x3x4096 --repeat 1
  has out "decomposition pencil" "field_parts 3x3x1"
}

test_fft_memory_stays_within_three_copies() {
  # A PE's resident size would count the whole of each large page that it touches at its peer.
  export SYSTOLE_MCA_base_large_pages=off
  solves 2 fft3d --size 8 --repeat 1
  local idle
  idle=$(value_of resident_mib)
  solves 2 fft3d --size 64x256x256 --repeat 1
  (($(value_of resident_mib) - idle <= 3 * 32)) || fail "more than 3 x 32 MiB above $idle MiB"
}

test_fft_notices_faults() {
  notices sign fft3d --size 8
  # A transform of this size makes 24 calls: one coefficient, and then a round trip.
  notices 20 fft3d --size 8
  notices 60 fft3d --size 8
}

test_fft_refuses_bad_arguments() {
  refuses "'4x4'" fft3d --size 4x4
  refuses "'4x0x4'" fft3d --size 4x0x4
  refuses "slab or pencil or auto, not 'cube'" fft3d --decomposition cube
  refuses "asks for 6 PEs, but the job has 2" fft3d --pencils 2x3
  launches 1 2 fft3d --size 16777216
  count 1 err "GiB on one host"
  SHMEM_SYMMETRIC_SIZE=1M launches 1 2 fft3d --size 128
  has err SHMEM_SYMMETRIC_SIZE
}

# ---- systole-cannon and systole-qr ----

takes_any_shape() {
  local job pes threads size tile
  # One element; one tile; ragged tiles; tiles of one; idle workers; several blocks in a tile.
  for job in 1:1:1:1 2:1:30:64 1:2:100:9 2:1:200:24 3:2:101:20 2:2:7:1 5:1:50:25 2:1:450:200; do
    IFS=: read -r pes threads size tile <<<"$job"
    solves "$pes" "$1" --size "$size" --tile "$tile" --threads "$threads" --repeat 2
  done
  solves 3 "$1" --size 333
  grep -qE '^gflops [0-9]+\.[0-9]+$' out || fail "no rate"
}

test_qr_takes_any_stack() {
  local job pes size stack
  # With 7 or 10 columns: dealt one by one or whole, and stacks that are ragged or too tall.
  for job in 3:130:1 3:130:3 2:190:4 2:190:99; do
    IFS=: read -r pes size stack <<<"$job"
    solves "$pes" qr --size "$size" --tile 20 --stack "$stack" --threads 1 --repeat 2
  done
}

test_cholesky_takes_any_size_and_tile() {
  local job pes threads size tile
  for job in 1:1:1:1 1:2:300:150 1:3:257:16 2:1:130:20 3:2:190:17 5:1:30:10; do
    IFS=: read -r pes threads size tile <<<"$job"
    solves "$pes" cholesky --size "$size" --tile "$tile" --threads "$threads" --repeat 2
  done
}
define cholesky_notices_a_wrong_product notices 3 cholesky --size 100 --tile 20 --threads 1

draws_a_timeline() {
  solves 2 "$1" --size 120 --tile 30 --trace run.svg
  has run.svg "<svg" "</svg>" "$2"
}

refuses_bad_arguments() {
  refuses "--tile takes a whole number from 1" "$1" --tile 0
  refuses "'-1'" "$1" --threads -1
  launches 1 2 "$1" --size 16000000
  count 1 err "GiB on one host"
}

for app in cannon qr; do
  define "${app}_takes_any_shape" takes_any_shape "$app"
  define "${app}_refuses_bad_arguments" refuses_bad_arguments "$app"
  define "${app}_notices_a_fault" notices 30 "$app" --size 100 --tile 20 --threads 1
done
define cannon_draws_a_timeline draws_a_timeline cannon multiply
define cholesky_draws_a_timeline draws_a_timeline cholesky diagonal
define qr_draws_a_timeline draws_a_timeline qr factor

# ---- systole-cannon on devices ----

on_devices() {
  local job pes devices size tile
  for job in 1:1:100:30 1:2:101:20 2:1:130:64 3:2:90:17; do
    IFS=: read -r pes devices size tile <<<"$job"
    solves "$pes" cannon --devices "$devices" --size "$size" --tile "$tile" --repeat 2 --compare
    has out "device $1" single_gflops ratio
  done
}

test_cannon_on_simulated_devices() {
  export SYSTOLE_MCA_device=basic SYSTOLE_MCA_device_basic_delay=200
  on_devices "basic (simulated"
  solves 2 cannon --devices 1 --size 200 --trace run.svg
  has run.svg "device 0"
  refuses "--devices is 3, but the device component basic gives a PE 2" cannon --devices 3
  refuses "--compare needs --devices" cannon --compare
  ldd "$PREFIX/bin/systole-cannon" >out
  lacks out libcu
}

test_cannon_on_a_mock_of_cublas() {
  needs_app cannon
  [ -e "$BIN/plugins/mock/mca_mock.so" ] || skip "the mock of CUDA is not built"
  if grep -qF "whose header was missing" "$PREFIX/bin/systole-cannon"; then
    skip "the CUDA toolkit has no cuBLAS"
  fi
  local version
  expect 0 cc -shared -fPIC -O1 "$SOURCE/apps/mock_cublas.c" -o mock.so
  for version in {11..19}; do ln -s mock.so "libcublas.so.$version"; done
  export LD_LIBRARY_PATH=$PWD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export SYSTOLE_MCA_base_component_path=$BIN/plugins/mock SYSTOLE_MCA_device=mock
  on_devices mock
  MOCK_CUBLAS_FAILS=1 launches 1 1 cannon --devices 1 --size 10
  has err "PE 0: cublasCreate: the mock says no"
}

test_cannon_on_a_gpu() {
  needs_app cannon
  needs_components cuda
  [ -e /dev/nvidiactl ] || skip "this host has no NVIDIA driver"
  export SYSTOLE_MCA_device=cuda
  solves 1 cannon --devices 1 --size 1000 --tile 300 --compare
  solves 2 cannon --devices 1 --size 1000 --tile 300
  has out "device cuda"
}

# ---- Between hosts ----

for component in ucx mpi; do
  define "fft_over_$component" solves_over "$component" fft3d --size 64x45x50 --field-in-blocks
done
test_fft_over_sched_mpi() {
  quick_open_mpi
  SYSTOLE_MCA_sched=mpi solves_over mpi fft3d --size 64x45x50 --pencils 1x3
}
define cannon_over_ucx solves_over ucx cannon --size 300 --tile 70
define cholesky_over_ucx solves_over ucx cholesky --size 300 --tile 40
define qr_over_mpi solves_over mpi qr --size 300 --tile 70
