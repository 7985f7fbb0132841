# shellcheck shell=bash
# shellcheck disable=SC2016 # inner shells expand what is in single quotes
# Jobs in which each PE has a container of its own.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'
runs on_one_cpu 'devices'

export SHMEM_SYMMETRIC_SIZE=32M
quick_open_mpi

# As Apptainer does, these keep the user's number, which a PMIx server checks.
user=(unshare --map-current-user)
pid=("${user[@]}" --pid --kill-child --mount-proc)
all=("${pid[@]}" --ipc --uts --net)
closing=(bash -c 'for fd in {3..30}; do exec {fd}>&-; done; exec "$@"' _)

needs_namespaces() {
  local problem
  problem=$("${all[@]}" true 2>&1) || skip "cannot make namespaces: $problem"
}

needs_root() {
  needs_namespaces
  [ "$(id -u)" = 0 ] || skip "needs root"
}

# shared PES GROUP: in both lives each PE shared memory with a group of that size.
shared() {
  count "$1" out "checks passed"
  count $((2 * $1)) out "$2 of $1 share"
  [ ! -s err ] || fail "there is a message"
}

# ---- Under oshrun ----

# inside WRAPPER...
inside() {
  needs_namespaces
  expect 0 oshrun -n 3 "$@" "$BIN/contained"
  shared 3 3
}
define user_namespace inside unshare --map-root-user
define unmapped_user inside unshare --user
define pid_namespace inside "${pid[@]}"
define pid_namespace_with_the_hosts_proc inside "${user[@]}" --pid --kill-child
define all_namespaces inside "${all[@]}"
define closed_descriptors inside "${closing[@]}" "${pid[@]}"
define one_pe_outside inside sh -c '[ "$SYSTOLE_PE" = 1 ] && shift $(($# - 1)); exec "$@"' _ "${all[@]}"

# Each PE is process 1, and nothing forbids it to attach to that.
test_pid_namespace_alone() {
  needs_root
  inside unshare --pid --kill-child --mount-proc
}

test_program_replaces_the_socket() {
  needs_namespaces
  expect 0 oshrun -n 2 "${pid[@]}" "$BIN/contained" closes
  shared 2 2
}

# The descriptors on their way count against the limit of each sender.
test_many_pes_with_few_descriptors() {
  needs_namespaces
  expect 0 oshrun -n 24 bash -c 'ulimit -n 20; exec "$@"' _ "${user[@]}" "$BIN/lives" once
  count 24 out "of 24"
}

# The mock keeps only the variables that Apptainer's --containall would.
clean_environment() {
  cat >apptainer <<-'END'
	#!/usr/bin/env bash
	mapfile -t kept < <(env | sed -n 's/^APPTAINERENV_//p; /^LD_LIBRARY_PATH=/p')
	exec env -i "${kept[@]}" "$@"
	END
  chmod +x apptainer
  among 0 0 oshrun -n 2 --launcher "$1" --mca base_verbose 1 ./apptainer "$BIN/contained"
  count 4 out "2 of 2 share"
  outcome rma basic 50 .
  B=3 among 0 0 oshrun -n 1 --launcher "$1" -x 'A=1 2' -x B ./apptainer printenv A B SHMEM_SYMMETRIC_SIZE
  [ "$(xargs <out)" = "1 2 3 32M" ] || fail "a variable was lost"
}
for launcher in local mpirun; do define "clean_environment_under_$launcher" clean_environment "$launcher"; done

test_hang_report() {
  needs_namespaces
  # A shell is process 1, which cannot stop itself.
  expect 1 oshrun -n 4 --mca base_hang_timeout 1 "${all[@]}" sh -c '"$@"; exit' _ "$BIN/debugged" stopped
  row 0 "no wait" "computing outside the library"
  row 1 shmem_long_wait_until "until flag == 42; it is 3"
  row 3 "no wait" "stopped by a signal or a debugger"
}

# Here oshrun makes the report, and must know the PE by its own number for it.
test_sigusr1() {
  needs_namespaces
  expect 0 sh -c '"$@" & until [ -e ready ]; do sleep 0.05; done; kill -USR1 $!
    until grep -q "what each PE" err; do sleep 0.05; done; touch go; wait $!' \
    _ oshrun -n 2 "${pid[@]}" "$BIN/debugged" pe_0
  row 0 "no wait" "computing outside the library"
}

test_devices() {
  needs_namespaces
  expect 0 oshrun -n 2 --mca device basic "${pid[@]}" "$PREFIX/libexec/systole/device-suite" \
    channels rma atomics
  count 2 out "checks passed"
}

# ---- Who is refused ----

test_wrong_secret() {
  needs_namespaces
  expect 1 oshrun -n 1 sh -c 'SYSTOLE_JOB_SOCKET="${SYSTOLE_JOB_SOCKET% *} 0" exec "$@"' _ \
    "${user[@]}" "$BIN/contained"
  one_error "does not hold its secret"
}

# for_all_users STATUS COMMAND...: `expect`, with the install and the programs in /run, because
# they may lie in a folder that only root can enter.
for_all_users() {
  needs_root
  "$SOURCE/hosts.sh" 0 true || exit
  expect "$1" "$SOURCE/hosts.sh" 0 sh -ec 'mkdir /run/systole /run/programs; cd /run
    mount --bind "$PREFIX" systole; mount --bind "$BIN" programs
    HOME=/run LD_LIBRARY_PATH=/run/systole/lib exec "$@"' _ "${@:2}"
}
other_user=(setpriv --reuid 4242 --regid 4242 --clear-groups)

test_user_who_is_not_root() {
  for_all_users 0 "${other_user[@]}" systole/bin/oshrun -n 3 "${all[@]}" programs/contained
  shared 3 3
}

# These two know the secret.
test_oshrun_refuses_another_user() {
  for_all_users 1 oshrun -n 1 "${other_user[@]}" unshare --map-root-user programs/contained
  one_error "oshrun belongs to another user"
}

test_pe_refuses_another_user() {
  for_all_users 1 oshrun -n 2 unshare --pid --kill-child --mount-proc programs/contained changes_user
  count 2 out "2 of 2 share"
  one_error "belongs to another user"
}

# ---- Where memory cannot be shared ----

test_no_way_to_oshrun() {
  needs_namespaces
  expect 1 oshrun -n 1 "${closing[@]}" "${all[@]}" "$BIN/contained"
  one_error "another network namespace" "let the wrapper keep it open"
}

# PEs 0 and 1 have containers, and PEs 2 and 3 another network. /proc leads only those to oshrun.
test_network_component() {
  needs_namespaces
  needs_components ucx
  among 2 0 ip netns exec h1 oshrun -n 4 sh -c '[ "$SYSTOLE_PE" -lt 2 ] || exec ip netns exec h2 "$0"
    exec "$@" "$0"' "$BIN/contained" "${pid[@]}"
  count 4 out "checks passed"
  count 8 out "2 of 4 share"
  count 1 err "systole: "
  has err "cannot share memory" "network namespaces" "they use a network component"
}

# ---- Under other launchers ----

test_mpirun() {
  needs_namespaces
  among 0 0 mpirun -n 3 --oversubscribe "${pid[@]}" --ipc "$BIN/contained"
  shared 3 3
}

test_two_hosts() {
  needs_namespaces
  job pmix_ucx 0 4 "${user[@]}" "$BIN/contained"
  shared 4 2
}

# With RDMA, atomics take this way even when memory is shared.
test_ucx_within_a_host() {
  needs_namespaces
  needs_components ucx
  among 0 0 env -u UCX_TLS oshrun -n 2 --mca rma ucx --mca atomic ucx --mca channel ucx \
    "${user[@]}" "$BIN/contained"
  shared 2 1
  lacks out UCX
}

test_srun() {
  needs_namespaces
  under_slurm 0 srun --mpi=pmix -N2 --ntasks-per-node=2 "${pid[@]}" "$BIN/contained"
  shared 4 2
}

# A PE must not take a process of its own container for its neighbour.
test_hang_report_under_mpirun() {
  needs_namespaces
  among 0 1 oshrun -n 4 --launcher mpirun --mca base_hang_timeout 1 "${pid[@]}" \
    sh -c '"$@"; exit' _ "$BIN/debugged" stopped
  row 0 "no wait" "computing outside the library"
  row 3 "no answer" "stopped, out of reach, or outside the library"
}
