# shellcheck shell=bash
# shellcheck disable=SC2016 # the PEs' shells expand what is in single quotes
# oshrun hands a job over to another launcher.

# shellcheck source=test/oshrun.sh
. "$SOURCE/oshrun.sh"

runs together '.*'
# These race against oshrun's short delays.
runs alone '.*signal_once'

test_other_hosts_go_to_mpirun() {
  mock mpirun
  SYSTOLE_MCA_a=1 SHMEM_B=2 SMA_C=3 KEPT=4 OTHER=5 expect 9 oshrun --host h1:2,h2,h1 --tag-output \
    --bind-to none --mca d 6 -x KEPT -x E=7 \
    -x odd.name=8 sh -c 'echo "$SYSTOLE_PE/$SYSTOLE_N_PES $SYSTOLE_ARG_d $E $0"; exit 9' "it's"
  is out "3/4 6 7 it's"
  has called "mpirun --allow-run-as-root -n 4 --map-by slot:oversubscribe --host h1:3,h2:1" \
    "--tag-output --bind-to none" "-x SYSTOLE_MCA_a" "-x SHMEM_B" "-x SMA_C" "-x KEPT" odd.name=8
  lacks called OTHER
  expect 0 oshrun -n 5000 --host h1 true
  has called "-n 5000"
}

test_launcher_by_name_or_path() {
  mock prterun
  expect 0 oshrun --launcher prterun -n 2 --tag-output true
  has called "prterun " "--map-by slot:oversubscribe --output tag"
  mock srun
  expect 0 oshrun --launcher mocks/srun -n 2 true
  has called "srun --mpi=pmix"
}

# As where mpirun finds the hosts in a hostfile of its own.
test_large_job_needs_descriptors_only_for_this_host() {
  mock mpirun
  ulimit -n $((5 * $(getconf _NPROCESSORS_ONLN) + 100))
  expect 0 oshrun --launcher mpirun -n 100000 true
  has called "-n 100000"
  expect 1 oshrun --launcher mpirun --host localhost -n 4000 true
  has err "4000 PEs need 20040 open files"
}

test_slurm_allocation_goes_to_srun() {
  mock srun
  export SLURM_JOB_ID=1 SLURM_JOB_CPUS_PER_NODE='2(x2),1'
  expect 9 oshrun -n 5 --host a:2,b --tag-output --bind-to core --mca d 6 \
    sh -c 'echo "$SYSTOLE_PE/$SYSTOLE_N_PES $SYSTOLE_ARG_d"; exit 9'
  is out "3/4 6"
  has called "srun --mpi=pmix --kill-on-bad-exit=1 --export=ALL --input=0" \
    "--distribution=arbitrary --nodelist=a,a,a,b,b -n 5 --label --cpu-bind=cores"
  expect 0 oshrun -n 6 true
  has called --overcommit
  rm called
  expect 0 oshrun -n 2 --launcher local true
  [ ! -e called ] || fail "--launcher local used srun"
}

test_a_launcher_is_known_by_what_it_is() {
  mock mpirun
  MOCK_VERSION="HYDRA build details:" expect 0 oshrun --host h1 -n 4 --tag-output printenv SYSTOLE_PE
  has called "mpirun -f /proc/" "-prepend-rank -n 4 /bin/sh"
  is out 3
  MOCK_VERSION="prte (PRRTE) 3.0" expect 0 oshrun --host h1 --tag-output true
  has called "--output tag"
  MOCK_VERSION="slurm 23.02" expect 0 oshrun --host h1 true
  has called --nodelist=h1
  mock mpiexec.hydra
  ln -sf mpiexec.hydra mocks/mpirun
  HYDRA_ENV=none LD_LIBRARY_PATH=/absent expect 0 oshrun --host h1 true
  has called "-f /proc/" "-genvlist LD_LIBRARY_PATH"
}

# plugin_is OPTION PLUGINS [ARGUMENT]...
plugin_is() {
  MOCK_PLUGINS=$2 expect 0 oshrun --launcher srun "${@:3}" true
  has called "srun $1--kill"
}

test_srun_gets_a_plugin_that_it_has() {
  local both='MPI plugin types are...\n\tpmix\n\tnone\n\tpmi2\n'
  mock srun
  if is_built pmix; then plugin_is "--mpi=pmix " "$both"; fi
  plugin_is "--mpi=pmi2 " "$both" --mca boot ^pmix
  plugin_is "--mpi=pmi2 " 'srun: MPI types are...\nsrun: pmi2\nsrun: none\n'
  plugin_is "" 'none\ncray_shasta\n'
  SLURM_MPI_TYPE=pmi2 plugin_is "" "$both"
  plugin_is "" "$both" -x SLURM_MPI_TYPE=pmi2
  has environment SLURM_MPI_TYPE=pmi2
}

test_srun_binds_and_keeps_its_settings() {
  mock srun
  export SLURM_JOB_ID=1
  expect 0 oshrun --map-by socket:PE=4 true
  has called --distribution=block:cyclic "--cpus-per-task=4 --cpu-bind=cores"
  expect 0 oshrun --bind-to numa --launcher-args "--mem-bind=local -v" true
  has called "--cpu-bind=ldoms --mem-bind=local -v /bin/sh"
  SLURM_KILL_BAD_EXIT=0 SLURM_STDINMODE=all SRUN_EXPORT_ENV=A LD_LIBRARY_PATH=/absent \
    expect 0 oshrun true
  has called "srun --mpi=pmix --export=A,LD_LIBRARY_PATH"
  lacks called --input
}

test_mpirun_keeps_its_settings() {
  mock mpirun
  expect 0 oshrun --launcher-args "--rankfile ranks" true
  has called --oversubscribe "--rankfile ranks /bin/sh"
  lacks called --map-by
  expect 0 oshrun --host h1 -x OMPI_MCA_rmaps_base_no_oversubscribe=1 true
  lacks called :oversubscribe
  mkdir .openmpi
  printf '# ours\r\noob_tcp_keepalive_time = 99 \r\n' >.openmpi/mca-params.conf
  expect 0 oshrun --host h1 true
  lacks environment keepalive_time
  has environment keepalive_probes
}

# goes_to LAUNCHER ARGUMENT...
goes_to() {
  echo local >called
  expect 0 oshrun -n 2 "${@:2}"
  [ "$(cut -d' ' -f1 called)" = "$1" ] || fail "not run by $1: ${*:2}"
}

test_mpi_component_goes_to_mpirun() {
  needs_components mpi
  mock mpirun
  goes_to local true
  goes_to local --mca rma ^mpi --mca coll_mpi_priority 45 true
  goes_to mpirun --mca rma basic,mpi true
  goes_to mpirun --mca coll_mpi_priority 90 true
  goes_to mpirun --mca channel ^basic,ucx,ofi true
  SYSTOLE_MCA_atomic=mpi goes_to mpirun true
  mkdir .systole
  echo "boot = mpi" >.systole/mca-params.conf
  goes_to mpirun true
  goes_to local --mca boot basic true
}

# plugin PRIORITY CODE: builds rma/outside in the folder `plugins`. It runs the code as it loads.
plugin() {
  mkdir -p plugins
  cat >outside.c <<-END
	#include <signal.h>
	#include <stdio.h>
	#include <systole/mca/mca.h>
	#include <unistd.h>
	__attribute__((constructor)) static void load(void) { $2; }
	static const systole_mca_module_t* query(int* priority, const char** reason) { return NULL; }
	const systole_mca_component_t mca_rma_outside_component = {
	    .version = SYSTOLE_MCA_COMPONENT_VERSION, .priority = $1, .query = query};
	END
  expect 0 cc -shared -fPIC -I"$PREFIX/include" outside.c -o plugins/mca_outside.so
  export SYSTOLE_MCA_base_component_path=$PWD/plugins
}

test_outside_transport_needs_no_mpirun() {
  needs_components mpi ucx
  mock mpirun
  plugin 35 ""
  goes_to local --mca rma ^basic,ucx,ofi true
  goes_to local --mca rma outside true
  goes_to local --mca rma ^basic,ucx,ofi --mca rma_outside_priority 9 --mca rma_mpi_priority 8 true
  goes_to local --mca rma ^basic,ucx,ofi --mca rma_outside_priority 9 true
  goes_to mpirun --mca rma ^basic,ucx,ofi,outside true
  goes_to mpirun --mca rma outside,mpi true
  goes_to mpirun --mca atomic ^basic,ucx,ofi true
  goes_to mpirun --mca rma_outside_priority 100 --mca rma_mpi_priority 90 true
}

test_priorities_come_from_the_components() {
  needs_components mpi ucx pmix
  mock mpirun
  goes_to local --mca rma ^basic true
  goes_to mpirun --mca rma ^basic --mca rma_mpi_priority 45 true
  goes_to local --mca coll_basic_priority 20 true
  goes_to mpirun --mca coll_basic_priority 20 --mca coll_mpi_priority 25 true
  goes_to mpirun --mca coll ^basic true
  goes_to local --mca boot ^mpi true
  goes_to mpirun --mca boot ^basic,mpi true
}

test_plain_job_loads_no_plugin() {
  mock mpirun
  plugin 35 'fopen("loaded", "w")'
  goes_to local --mca base_verbose 1 true
  goes_to mpirun --host h1 true
  has environment OMPI_MCA_oob_tcp_keepalive_time=6
  [ ! -e loaded ] || fail "oshrun loaded the plugin"
  goes_to local --mca rma outside true
  [ -e loaded ] || fail "oshrun did not load the plugin"
}

test_plugin_that_misbehaves_as_it_loads_is_contained() {
  needs_components mpi
  mock mpirun
  ulimit -c 0
  plugin 35 'printf("noise"); fputs("noise", stderr)'
  goes_to mpirun --mca rma mpi true
  [[ ! -s out && ! -s err ]] || fail "the plugin's output shows"
  plugin 35 'raise(SIGSEGV)'
  goes_to local --mca rma outside true
  [[ ! -s out && ! -s err ]] || fail "the plugin's crash shows"
  plugin 35 'sleep(100)'
  LIMIT=8 goes_to local --timeout 2 --mca rma outside true
}

test_program_that_links_mpi_goes_to_mpirun() {
  mock mpirun
  echo 'int f(void) { return 0; }' >f.c
  echo 'int main(void) { return 0; }' >main.c
  local flags=("-Wl,--no-as-needed,-rpath,$PWD" -L.)
  cc -shared -fPIC f.c -o libmpi.so
  cc -shared -fPIC f.c -o libplain.so
  cc -shared -fPIC f.c -o libsolver.so "${flags[@]}" -lmpi
  cc main.c -o direct "${flags[@]}" -lmpi
  cc main.c -o indirect "${flags[@]}" -lsolver
  cc main.c -o plain "${flags[@]}" -lplain
  goes_to mpirun ./direct
  goes_to mpirun ./indirect
  goes_to mpirun env A=1 ./direct
  goes_to local ./plain
  goes_to local --launcher local ./direct
  has err "each PE is alone"
}

test_missing_launcher() {
  expect 127 env PATH=/absent "$(command -v oshrun)" --host h1 /bin/true
  has err "names the host 'h1'" "'mpirun'" openmpi-bin
  SLURM_JOB_ID=1 expect 127 env PATH=/absent "$(command -v oshrun)" /bin/true
  has err Slurm "'srun'"
}

define refuses_an_option_as_a_host refused 1 "expected HOST" --host -v true

test_launcher_that_hangs_is_ended() {
  mock mpirun
  expect 124 oshrun --host h1 --timeout 0.5 sh -c 'trap "" TERM; echo $$ >>pids; exec sleep 100'
  has err "timed out"
  none_left
}

test_launcher_gets_a_signal_once() {
  local prefix
  mock mpirun
  write_counter
  for prefix in "" -; do
    rm -f pids
    start --host h1 bash counter TERM
    eventually lines_in 1 pids
    kill -TERM -- "$prefix$job"
    ends_with 143
    count 1 out got
  done
}
