# shellcheck shell=bash
# Communication in stream order and inside kernels: over basic with delays, and over the mock of CUDA.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'
runs alone 'hosts_.*|cuda_.*'

simulate() { export SYSTOLE_MCA_device=basic SYSTOLE_MCA_device_basic_delay=200; }

mock() {
  [ -e "$BIN/plugins/mock/mca_mock.so" ] || skip "the mock of CUDA is not built"
  export SYSTOLE_MCA_base_component_path=$BIN/plugins/mock SYSTOLE_MCA_device=mock
}

# on simulate|mock COMMAND...
on() { "$1" && "${@:2}"; }

for pes in 1 2 3; do
  define "basic_on_$pes" on simulate passes "$pes" device_order streams returns_at_once kernels
done
define mock_on_3 on mock passes 3 device_order streams adds_unattended graph kernels

test_mock_with_one_gpu_for_3() { MOCK_CUDA=chosen on mock passes 3 device_order streams graph kernels; }
test_mock_captures_under_a_trace() { SYSTOLE_MCA_base_trace=t.json on mock passes 2 device_order graph; }
test_a_wait_holds_no_thread() { SYSTOLE_MCA_device_basic_threads=1 on simulate passes 2 device_order returns_at_once; }
test_basic_unshared() { SYSTOLE_MCA_device_basic_share=0 on simulate passes 3 device_order streams; }

hosts_over() {
  simulate
  needs_components "$1"
  local upper=staging
  if is_built cuda; then upper=cuda; fi
  export SYSTOLE_MCA_{rma,atomic,channel}="basic,$1,$upper"
  among 2 0 oshrun --bind-to none --host h1:2,h2:1 "$BIN/device_order" streams
  count 3 out "checks passed"
}
for component in ucx ofi mpi; do define "hosts_over_$component" hosts_over "$component"; done

test_half_and_bfloat16_on_coll_mpi() {
  needs_components mpi
  local upper=staging
  if is_built cuda; then upper=cuda; fi
  SYSTOLE_MCA_coll=mpi,$upper hosts_over mpi
}

test_cuda_on_2() {
  needs_components cuda
  [ -e /dev/nvidiactl ] || skip "this host has no NVIDIA driver"
  expect 0 oshrun -n 2 --mca device cuda "$PREFIX/libexec/systole/device-order" streams returns_at_once adds_unattended graph kernels
  count 2 out "checks passed"
}

refused() {
  expect 1 oshrun -n 2 --mca base_device_wait_limit 1 "$BIN/device_order" mistake "$1"
  has err "$2"
}
while IFS='|' read -r device name text; do
  define "refuses_${name}_on_$device" on "$device" refused "$name" "$text"
done <<'END'
simulate|rank|a kernel names member -1 of a window of 2 members
simulate|outside|a kernel names 16 bytes at offset 24 of a window of 32
simulate|wait|has waited 1 s (base_device_wait_limit) for a signal > 4; it is 0
simulate|barrier|in a barrier for member 1
simulate|stream_wait|for a signal != 0; it is 0
simulate|host_block|allocate it with SHMEMX_MALLOC_DEVICE
simulate|sizes|passes another block or size
mock|stream_wait|for a signal != 0; it is 0
mock|atomic|have no atomics between them
mock|capture|a graph can capture it only on the device heap
END

test_refuses_a_window_that_cannot_be_mapped() {
  SYSTOLE_MCA_device_basic_share=0 on simulate refused none "cannot all map each other's device memory"
}

test_the_jacobi_example_matches_a_serial_run() {
  simulate
  expect 0 oshc++ -std=c++17 -Wall -Wextra -Werror "$SOURCE/../contrib/examples/jacobi.cpp" -o jacobi
  for way in stream kernel; do
    expect 0 oshrun -n 3 ./jacobi "$way"
    count 3 out "matches the serial result"
  done
}

test_kernels_release_and_acquire_at_system_scope() {
  local nvcc
  nvcc=$(PATH=${CUDA_HOME:-/usr/local/cuda}/bin:$PATH command -v nvcc) || skip "nvcc is missing"
  cat >warp.cu <<-'END'
	#include <systole/kernel.hpp>
	__global__ void pass(systole::kernel::Window window) {
	  const systole::kernel::Warp warp;
	  uint64_t* words = window.data<uint64_t>();
	  window.put_signal(warp, words + 2, words + 1, 1, words, 1, SHMEM_SIGNAL_SET, 1);
	  window.wait_until(warp, words, SHMEM_CMP_EQ, 1);
	  window.fetch_add(words, 1, 0);
	}
	END
  for file in warp.cu "$SOURCE/../contrib/examples/jacobi.cpp"; do
    expect 0 "$nvcc" -std=c++17 -Werror all-warnings -I"$PREFIX/include" -x cu -ptx "$file" -o out.ptx
    has out.ptx st.release.sys.u64 ld.acquire.sys.u64 globaltimer
    lacks out.ptx .extern
    [ "$file" != warp.cu ] || grep -qE 'atom(\.global)?(\.add\.sys|\.sys\.add)\.u64' out.ptx || fail "the atomic has another scope"
  done
}
