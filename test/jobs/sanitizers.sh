# shellcheck shell=bash
# The library and the basic component under AddressSanitizer with UndefinedBehaviorSanitizer, and
# under ThreadSanitizer. sanitizers.am builds them, and the program of each `sample` line here.

runs on_one_cpu '.*'
runs alone 'thread_.*'

# under SANITIZER: from now on, $BIN is that sanitizer's folder.
under() {
  BIN=$BIN/$1
  [ -e "$BIN/lib/libsystole.so.0" ] || skip "not built with -fsanitize=$1"
  export TSAN_OPTIONS=halt_on_error=1 UBSAN_OPTIONS=print_stacktrace=1
  export ASAN_OPTIONS=detect_stack_use_after_return=1
  # GCC 12's sanitizers fail at random where the kernel randomises more than 28 bits of an address.
  fixed=()
  if setarch -R true; then fixed=(setarch -R); fi
}

# clean PES PROGRAM [ARGUMENT]...: it passes, and no sanitizer reports anything.
clean() {
  case $2 in
    heap | reinit) export SHMEM_SYMMETRIC_SIZE=32M ;;
    schedule_cases) export SYSTOLE_MCA_base_scratch_size=1m ;;
    schedule_random | irregular | *device*) export SYSTOLE_MCA_device=basic SYSTOLE_MCA_device_basic_memory=24m ;;
    # The search for leaks would read its gigabyte of variables.
    globals) ASAN_OPTIONS+=:detect_leaks=0 ;;
  esac
  LIMIT=120 expect 0 "${fixed[@]}" oshrun -n "$1" "$BIN/$2" "${@:3}"
  count "$1" out "checks passed"
  lacks err Sanitizer
}

sanitized() {
  under "$1"
  export LD_LIBRARY_PATH=$BIN/lib
  expect 0 ldd "$BIN/$3"
  has out "$BIN/lib/libsystole.so.0"
  clean "${@:2}"
}

# sample address|thread|both PES PROGRAM [ARGUMENT]...
sample() {
  local sanitizer
  for sanitizer in ${1/both/address thread}; do
    define "${sanitizer}_$3${4:+_${4#--}}_on_$2" sanitized "$sanitizer" "${@:2}"
  done
}

sample both 2 threads
sample both 2 stress --rounds 3
sample both 2 reinit
sample both 2 background one_absent linger restart rests
sample both 2 schedule_cases threads completed waits check cxx outlives
sample both 2 schedule_random 16 3 device
sample both 2 dataflow_engine
sample both 2 dataflow_random 4
sample both 2 dataflow_devices
sample both 2 device_order kernels returns_at_once
sample both 2 dataflow_streams 25
sample both 2 irregular device
sample both 2 mailbox threads
sample address 3 mailbox 1 3
sample address 2 rma
sample address 3 locks
sample address 2 heap
sample address 2 teams
sample address 2 channel
sample address 3 coll
sample address 2 globals

unit_tests() {
  under "$1"
  [ -x "$BIN/unit" ] || skip "Catch2 was not found when configure ran"
  LIMIT=150 expect 0 "${fixed[@]}" "$BIN/unit"
  has out "All tests passed"
}
define address_unit_tests unit_tests address
define thread_unit_tests unit_tests thread

# The library maps a file over the program's globals, red zones included.
test_a_sanitized_program_works_with_the_plain_library() {
  under address
  clean 2 globals
  cat >overrun.c <<-'END'
	#include <shmem.h>
	static long table[4];
	int main(int argc, char** argv) {
	  shmem_init();
	  shmem_putmem(table, table, sizeof table, 0);
	  table[2 + argc] = 1;
	  shmem_finalize();
	}
	END
  expect 0 oshcc -g -fsanitize=address overrun.c
  expect 0 "${fixed[@]}" oshrun -n 1 ./a.out
  expect 1 "${fixed[@]}" oshrun -n 1 ./a.out one-too-far
  has err global-buffer-overflow overrun.c:6
}
