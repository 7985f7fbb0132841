# shellcheck shell=bash
# The device suite over basic, over a GPU and over the mock of CUDA; mistakes; the GPU report.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'
runs on_one_cpu '(basic|mock)_.*'
runs alone 'cuda_.*|hosts_.*'

suite=$PREFIX/libexec/systole/device-suite
# The component above the device framework.
upper=staging
if is_built cuda; then upper=cuda; fi

# suite_on PES COMPONENT [OSHRUN ARGUMENT]...
suite_on() {
  expect 0 oshrun -n "$1" --mca device "$2" "${@:3}" "$suite"
  count "$1" out "checks passed"
  has out "component $2"
}

# simulated PES [OSHRUN ARGUMENT]...: with random delays.
simulated() {
  suite_on "$1" basic --mca device_basic_delay 100 --mca device_basic_seed "$1" "${@:2}"
}
define basic_on_1 simulated 1 --mca device_basic_count 1 --mca device_basic_threads 1
define basic_on_2 simulated 2
define basic_on_5 simulated 5
define basic_unshared_on_3 simulated 3 --mca device_basic_share 0 --mca "channel_${upper}_chunk" 64k

# across PROVIDER PES PART...: the last PE has a host of its own.
across() {
  needs_components "$1"
  export SYSTOLE_MCA_{rma,atomic,channel}="basic,$1,$upper"
  SHMEM_SYMMETRIC_SIZE=32M among 2 0 oshrun --bind-to none --host "h1:$(($2 - 1)),h2:1" \
    --mca device basic --mca device_basic_delay 100 --mca "channel_${upper}_chunk" 100k "$suite" "${@:3}"
  count "$2" out "checks passed"
}
define hosts_over_ucx across ucx 3 channels schedules rma atomics threads
define hosts_over_mpi across mpi 2 channels rma atomics collectives

on_gpu() {
  needs_components cuda
  SYSTOLE_MCA_device=cuda "$PREFIX/libexec/systole/device-bench" >out 2>err ||
    skip "$(grep -o 'cuda: declined.*' err || fail "the component cuda neither ran nor declined")"
  LIMIT=120 suite_on "$1" cuda
  SYSTOLE_MCA_device=cuda passes "$1" dataflow_devices
}
for pes in 1 2 3; do define "cuda_on_$pes" on_gpu "$pes"; done

with_mock() {
  [ -e "$BIN/plugins/mock/mca_mock.so" ] || skip "the mock of CUDA is not built"
  export SYSTOLE_MCA_base_component_path=$BIN/plugins/mock MOCK_CUDA=$1
  "${@:2}"
}
define mock_on_3 with_mock normal suite_on 3 mock
test_mock_under_device_vdps() { SYSTOLE_MCA_device=mock with_mock normal passes 2 dataflow_devices; }
test_mock_without_ipc() {
  with_mock no_ipc suite_on 2 mock
  has err "through the host, as cudaIpcOpenMemHandle failed"
}

test_mock_the_pes_device_is_the_threads() {
  cat >current.c <<-'END'
	#include <dlfcn.h>
	#include <shmem.h>
	#include <stdio.h>
	#include <systole/device.h>
	int main(void) {
	  shmem_init();
	  systole_device_info_t info;
	  systole_device_get_info(0, &info);
	  const int selected = systole_device_selected();
	  int current = -1;
	  ((int (*)(int*))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetDevice"))(&current);
	  systole_device_free(systole_pinned_alloc(8));
	  printf("PE %d selected %d current %d of %zu\n", shmem_my_pe(), selected, current, info.memory);
	  shmem_finalize();
	}
	END
  expect 0 oshcc current.c -o current
  with_mock normal expect 0 oshrun -n 2 ./current
  has out "PE 0 selected 0 current 0 of 4294967296" "PE 1 selected 1 current 1"
  with_mock chosen expect 0 oshrun -n 2 ./current
  count 2 out "selected 1 current 1"
}

# The device has room for the data, but not for a second copy.
test_basic_a_large_reduction_takes_bounded_scratch_memory() {
  cat >large.c <<-'END'
	#include <shmem.h>
	#include <systole/coll.h>
	#include <systole/device.h>
	enum { N = 80 << 20 };
	static char host[N];
	int main(void) {
	  shmem_init();
	  systole_stream_t stream = systole_stream_create(0);
	  char* data = systole_device_alloc(0, N);
	  for (int i = 0; i < N; i += 4099) host[i] = i % 61;
	  systole_stream_copy(stream, data, host, N);
	  systole_stream_wait(stream);
	  systole_allreduce(SHMEM_TEAM_WORLD, data, data, N / 4, SYSTOLE_INT32, SYSTOLE_SUM);
	  systole_stream_copy(stream, host, data, N);
	  systole_stream_wait(stream);
	  for (int i = 0; i < N; i += 4099) if (host[i] != i % 61 * 2) return 3;
	  shmem_finalize();
	}
	END
  expect 0 oshcc large.c -o large
  expect 0 oshrun -n 2 --mca device basic --mca device_basic_memory 128m ./large
}

# refused MISTAKE TEXT...
refused() {
  expect 1 oshrun -n 1 "$BIN/device_misuse" "$1"
  one_error "PE 0" "${@:2}"
}

test_mock_faults_and_refusals() {
  with_mock fault refused kernel_then_callback "CUDA: cudaEvent" cudaErrorIllegalAddress
  with_mock normal refused long_double "have no long double"
  with_mock normal refused touch_in_kernel "cannot run a host function"
  with_mock absent expect 0 oshrun -n 1 --mca base_verbose 1 "$BIN/calls"
  has err "declined: cudaGetDeviceCount failed" cudaErrorNoDevice
  lacks err warning
  with_mock old expect 0 oshrun -n 1 --mca base_verbose 1 "$BIN/calls"
  with_mock old refused callback "the GPUs cannot be used" "--mca device basic"
}

test_cuda_declines_without_a_driver() {
  needs_components cuda
  [ ! -e /dev/nvidiactl ] || skip "this host has a driver"
  SYSTOLE_MCA_device=cuda refused callback "cuda: declined: this host has no NVIDIA driver"
  expect 77 systole-gpu-report
  has out "There is no GPU"
  ldd "$PREFIX"/lib/{libsystole.so,systole/{mca,impl}_cuda.so} >out
  lacks out libcud
}

test_the_cpu_cannot_touch_device_memory() {
  export SYSTOLE_MCA_device=basic
  for mistake in touch touch_during_kernel touch_in_kernel; do
    refused "$mistake" "the CPU touched 0x" "memory of device 0"
  done
  refused pointer_outside_kernel "outside a kernel"
  # Any other fault stays what it is.
  ASAN_OPTIONS=handle_segv=0 TSAN_OPTIONS=handle_segv=0 expect 139 oshrun -n 1 "$BIN/device_misuse" touch_nothing
}

test_delays_expose_a_missing_wait() {
  expect 2 oshrun -n 1 --mca device basic --mca device_basic_delay 1000000 "$BIN/device_misuse" missing_wait
  has err "pinned[19] == 0"
}

test_memory_is_limited() {
  export SYSTOLE_MCA_device=basic SYSTOLE_MCA_device_basic_memory=4m
  refused out_of_memory "out of memory on device 0" "5242880 bytes were asked for" "100096 in use" "of 4194304"
  passes 1 device_misuse reuse_after_free
}

test_mistakes_are_explained() {
  export SYSTOLE_MCA_device=basic
  refused no_such_device "device 2 is out of range"
  refused double_free "was freed already"
  refused destroyed_stream "was destroyed"
  refused overrun "run past the end"
  refused overlap overlap
  refused short_pitch "a pitch of 4 bytes"
  refused reduce_on_host "is not memory of device 0"
  refused foreign_event "the event belongs to device 1"
  refused wait_in_callback "must not wait"
  refused not_symmetric SHMEMX_MALLOC_DEVICE
  refused wait_on_device "is in device memory"
  refused too_large 100000 50000
  refused far_too_large 500
  SYSTOLE_MCA_channel=basic refused too_large "no channel component in use serves device memory"
  expect 1 oshrun -n 2 --mca channel basic "$BIN/device_misuse" broadcast
  one_error "no channel component in use serves device memory"
  SYSTOLE_MCA_rma=basic refused put "no rma component in use serves device memory"
  SYSTOLE_MCA_coll=basic refused broadcast "8 bytes of device memory"
}

test_nothing_is_there_before_the_first_use_or_after_the_end() {
  SYSTOLE_MCA_device=basic passes 2 device_misuse leave_nothing
  count 4 out "called back"
}

test_a_long_kernel_outlasts_a_peer() {
  SYSTOLE_MCA_device=basic passes 2 device_misuse outlast_peer
}

test_base_check_finds_a_collective_on_two_kinds_of_memory() {
  expect 1 oshrun -n 2 --mca device basic --mca base_check 1 "$BIN/device_misuse" mixed_collective
  one_error "do not match" "in device memory"
}

test_a_collective_on_two_kinds_of_memory_is_an_error() {
  export SYSTOLE_MCA_device=basic
  expect 1 oshrun -n 2 "$BIN/device_misuse" mixed_collective
  one_error SHMEM_TEAM_WORLD "PE 1 calls systole_broadcast(8 bytes, root 0, in device memory)"
  expect 1 oshrun -n 3 "$BIN/device_misuse" only_root_on_device
  one_error "PE 0 calls systole_broadcast(8 bytes, root 0, in device memory)"
  expect 1 oshrun -n 2 "$BIN/device_misuse" beside_no_device
  one_error "PE 0 calls systole_allreduce(" "in device memory" "PE 1 calls systole_allreduce("
}

test_the_trace_has_a_row_for_each_stream() {
  expect 0 oshrun -n 2 --mca device basic --mca base_trace trace.json --mca base_check 1 \
    --mca base_stats 1 "$suite" rma atomics
  has trace.json "device 0 stream 0" "device 1 stream 1: communication" '"copy"' '"atomic"'
}

test_report_over_the_simulation() {
  expect 0 systole-gpu-report --simulate --size 128
  has out "NO GPU" "0 failed"
  count 7 out passed
  count 8 out ratio
  has out "in one copy"
  lacks out "target 0.9"
  expect 2 systole-gpu-report --size big
}
