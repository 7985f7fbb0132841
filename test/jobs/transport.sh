# shellcheck shell=bash
# The installed transport template, used as its README says.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
runs together 'is_used_only_on_request|meets_faults'

# built [MAKE ARGUMENT]...
built() {
  cp -R "$PREFIX/share/systole/transport-template" "my transport"
  PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig expect 0 make -C "my transport" CPPFLAGS=-Werror "$@"
  export SYSTOLE_MCA_base_component_path="$PWD/my transport"
}

at_priority() {
  export SYSTOLE_MCA_{rma,atomic,channel}_tcp_priority="$1"
}

# each_framework PRIORITY TEXT: tcp's three rows in base_verbose's table.
each_framework() {
  local framework
  for framework in rma atomic channel; do outcome "$framework" tcp "$@"; done
}

test_is_short_and_conforms() {
  built all check
  has out {rma,atomic,channel}"/tcp conforms"
  count 3 out " 0 failed, 0 skipped"
  [ "$(wc -l <"my transport/mca_tcp.cpp")" -lt 400 ] || fail "mca_tcp.cpp has 400 lines or more"

  # The engine stays inside, so that two transports in one process each have their own.
  expect 0 nm --dynamic --demangle "my transport/mca_tcp.so"
  count 3 out _tcp_component
  lacks out systole::
  # That is how static destructors are registered.
  lacks out __cxa_atexit
}

test_is_used_only_on_request() {
  built
  export SYSTOLE_MCA_base_verbose=1
  passes 2 calls
  each_framework 0 "not needed"
  # Nor as the last resort.
  local framework
  for framework in rma atomic channel; do
    expect 1 oshrun -n 2 --mca "$framework" tcp "$BIN/calls"
    has err "no $framework component can be selected" "tcp: declined: it is an example"
  done
  at_priority 100
  passes 2 calls
  each_framework 100 selected
}

test_runs_programs() {
  built
  at_priority 100
  export SYSTOLE_MCA_{rma,atomic,channel}=tcp
  local program
  for program in atomics ordering team_collectives channel threads; do passes 2 "$program"; done
  passes 3 locks
  SHMEM_SYMMETRIC_SIZE=32M passes 2 reinit
}

# visit KEY: while a job waits, sends one of its PEs a header with that key and an absurd size.
# shellcheck disable=SC2317 # it runs in the private network
visit() {
  local job port connection
  LD_PRELOAD=$PWD/shim.so oshrun -n 2 "$BIN/ucx_fault" nap wait &
  job=$!
  until [ "$(ss -Hltn | tee listeners | wc -l)" = 2 ]; do sleep 0.05; done
  port=$(awk -F'[: ]+' '{ print $5; exit }' listeners)
  exec {connection}<>"/dev/tcp/127.0.0.1/$port"
  printf '%s\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0' "$1" >&"$connection"
  wait "$job"
}

test_meets_faults() {
  local problem
  problem=$("$SOURCE/hosts.sh" 0 true) || skip "$problem"
  built
  at_priority 100
  # It makes the key known, and has the program break connections but not its listening socket.
  cat >shim.c <<-'END'
	#include <string.h>
	#include <sys/socket.h>
	#include <sys/syscall.h>
	#include <unistd.h>
	int getentropy(void* key, size_t bytes) { return !memset(key, 'k', bytes); }
	int shutdown(int fd, int how) {
	  struct sockaddr peer;
	  return getpeername(fd, &peer, &(socklen_t){sizeof peer}) ? -1 : syscall(SYS_shutdown, fd, how);
	}
	END
  expect 0 cc -shared -fPIC shim.c -o shim.so
  export -f visit
  expect 0 "$SOURCE/hosts.sh" 0 bash -ec 'visit stranger'
  count 2 listeners " 127.0.0.1:"
  expect 1 "$SOURCE/hosts.sh" 0 bash -ec 'visit kkkkkkkk'
  one_error "tcp: a frame announces a message of"
  LD_PRELOAD=$PWD/shim.so expect 1 oshrun -n 2 "$BIN/ucx_fault" disconnect get
  one_error "lost the connection to PE 1"
}

test_joins_two_hosts() {
  needs_mpirun
  built
  at_priority 45
  quick_open_mpi
  local run=(oshrun -n 3 --bind-to none --host "h1:2,h2:1")
  among 2 0 "${run[@]}" --mca base_verbose 1 "$BIN/hosts" aab
  count 3 out "checks passed"
  each_framework 45 "(selected|next in line)"
  among 2 0 "${run[@]}" --mca rma_tcp_interface eth0 "$BIN/calls"
  count 3 out "checks passed"
  among 2 1 "${run[@]}" --mca rma_tcp_interface eth7 "$BIN/calls"
  has err "rma_tcp_interface is 'eth7'"
}
