# shellcheck shell=bash
# shellcheck disable=SC2016 # the PEs' shells expand what is in single quotes
# oshrun's command line, and what the PEs inherit.

# shellcheck source=test/oshrun.sh
. "$SOURCE/oshrun.sh"

runs together '.*'

define refuses_a_misspelt_flag refused 1 "nearest is '--tag-output'" --tag-ouptut true
define refuses_an_abbreviation refused 1 "nearest is '--timeout'" --time 5 true
define refuses_an_ambiguous_abbreviation refused 1 "unknown argument '-hos'" -hos localhost true
define refuses_joined_flags refused 1 "unknown argument '-hV'" -hV true
define refuses_zero_pes refused 1 "not '0'" -n 0 true
define refuses_a_word_for_pes refused 1 "not '2x'" -np 2x true
define refuses_too_many_pes refused 1 "1 to 4096" -n 4097 true
define refuses_a_missing_value refused 1 "--mca NAME VALUE" --mca rma
define refuses_a_needless_value refused 1 "takes no value" --tag-output=1 true
define refuses_a_joined_parameter refused 1 "two words" --mca rma=basic true
define refuses_no_program refused 1 "no program" -n 2
define refuses_a_bad_binding refused 1 "not 'board'" --bind-to board true
define refuses_a_bad_mapping refused 1 "--launcher-args" --map-by socket:span true
define refuses_half_a_mapping refused 1 "not 'ppr:2'" --map-by ppr:2 true
define refuses_two_counts_for_a_host refused 1 "drop one" -N 2 --map-by ppr:1:node true
define refuses_cores_with_a_socket refused 1 "drop --bind-to" --map-by slot:pe=2 --bind-to numa true
define refuses_more_than_fit refused 1 "room for 2, not 3" -N 2 -n 3 true
define refuses_a_part_without_a_size refused 1 "'false' has none" -n 1 true : false
define refuses_placement_for_one_part refused 1 "-N applies to the whole job" -n 1 true : -n 1 -N 1 true
define refuses_an_empty_part refused 1 "no program after ':'" -n 1 true :
define refuses_a_part_without_hosts refused 1 "'true' has none" -n 1 true : -n 1 -H localhost false
define refuses_a_missing_part refused 127 "'absent'" -n 1 echo : -n 1 absent
define refuses_a_missing_folder refused 1 "cannot enter 'absent'" --wdir absent true
define refuses_an_impossible_output refused 1 "cannot make '/dev/null/1'" --output-filename /dev/null true
define refuses_arguments_for_nobody refused 1 "another launcher" --launcher local --launcher-args -v true
define refuses_a_bad_timeout refused 1 "not 'nan'" --timeout nan true
define refuses_another_launcher refused 1 "not 'slurm'" --launcher slurm true
define refuses_another_host refused 1 "another host" --launcher local \
  --host localhost:1,other.invalid:1 true
define refuses_a_missing_hostfile refused 1 "'absent'" --hostfile absent true
define refuses_a_missing_program refused 127 "'absent'" -n 4 absent

test_refuses_what_cannot_be_executed() {
  echo true >plain
  refused 126 "Permission denied" -n 4 ./plain
  printf '\177ELF\0\0' >foreign
  echo '#!/absent/sh' >orphan
  chmod +x plain foreign orphan
  refused 126 "Exec format error" -n 4 ./foreign
  refused 127 "interpreter" -n 4 ./orphan
  expect 0 oshrun -n 2 plain
}

test_other_options_of_open_mpi_get_no_false_advice() {
  local option
  for option in -c --rank-by --nooversubscribe --npersocket; do
    refused 1 "--launcher-args 'WORDS' passes" "$option" 2 true
    lacks err nearest
  done
}

test_help_and_version() {
  expect 0 oshrun --help
  has out --bind-to --hostfile
  expect 0 oshrun --version
  has out Systole
}

test_other_spellings() {
  expect 0 oshrun --np=3 -mca a b --allow-run-as-root --oversubscribe --launcher=local -- echo -n x
  is out $'x\nx\nx'
}

test_values_follow_an_equals_sign() {
  expect 0 oshrun -n=2 -H=localhost:2 --bind-to=none --timeout=60 -x=A=b --mca=c -1 \
    sh -c 'echo "$A $SYSTOLE_ARG_c"'
  is out $'b -1\nb -1'
}

test_words_after_the_program_are_its_own() {
  expect 0 oshrun -n 1 printf '%s ' --help -n 2 -- --mca
  is out "--help -n 2 -- --mca "
}

test_environment() {
  KEPT=k expect 0 oshrun -n 2 -x KEPT -x NEW=a=b --mca rma first --mca rma ^last \
    sh -c 'echo "$SYSTOLE_PE/$SYSTOLE_N_PES $KEPT $NEW $SYSTOLE_ARG_rma ${HWLOC_PLUGINS_PATH-no}"'
  has out "0/2 k a=b ^last no" "1/2 k a=b ^last no"
}

test_nested_job_has_its_own_environment() {
  expect 0 oshrun -n 1 --mca outer 1 sh -c 'OUTER=$SYSTOLE_JOB exec "$@"' _ oshrun -n 2 \
    sh -c '[ "$OUTER" != "$SYSTOLE_JOB" ] && echo "$SYSTOLE_PE ${SYSTOLE_ARG_outer-unset}"'
  has out "0 unset" "1 unset"
}

test_hosts_give_the_size() {
  expect 0 oshrun --host "localhost:2,$(uname -n):3" echo pe
  count 5 out pe
  printf '\xef\xbb\xbf# ours\r\n\r\nlocalhost\tslots=3 # three\r\n127.0.0.1:2\r\nLOCALHOST' >hosts
  expect 0 oshrun --hostfile hosts echo pe
  count 6 out pe
  printf 'localhost\nlocalhost slot=2\n' >hosts
  refused 1 "hosts:2: unexpected 'slot=2'" --hostfile hosts true
}

test_pes_for_each_host() {
  local option
  for option in "-N 3" "--npernode 3" "-ppn 3" "--map-by ppr:3:node"; do
    # shellcheck disable=SC2086 # two words
    expect 0 oshrun $option echo pe
    count 3 out pe
  done
}

test_parts_are_one_job() {
  expect 0 oshrun -n 1 "$BIN/calls" : -n 2 "$BIN/calls"
  count 3 out "checks passed"
}

test_a_failure_points_to_the_output_files() {
  expect 3 oshrun -n 10 --output-filename logs:nojobid,nocopy sh -c 'echo why >&2; exit 3'
  has err "output is in logs"
  cat logs/rank.0?/stderr >all
  has all why
}

test_descriptor_limit() {
  expect 0 bash -c 'ulimit -Sn 32; exec oshrun -n 40 bash -c "ulimit -Sn"'
  count 40 out 32
  expect 1 bash -c 'ulimit -n 32; exec oshrun -n 40 true'
  has err "ulimit -Hn"
}

test_pes_inherit_signals_and_descriptors_as_given() {
  local given=(env --ignore-signal=CHLD --ignore-signal=HUP --block-signal=USR1)
  expect 0 "${given[@]}" grep -E '^Sig(Blk|Ign)' /proc/self/status
  mv out wanted
  expect 0 "${given[@]}" oshrun -n 1 grep -E '^Sig(Blk|Ign)' /proc/self/status
  cmp out wanted
  # Here oshrun first asks the components, in a child process.
  expect 0 "${given[@]}" oshrun -n 1 --mca rma basic grep -E '^Sig(Blk|Ign)' /proc/self/status
  cmp out wanted
  # Except for the socket that leads out of a container.
  local list='fd=${SYSTOLE_JOB_SOCKET%% *}; [ -z "$fd" ] || exec {fd}>&-; exec ls /proc/self/fd'
  expect 0 bash -c "$list"
  mv out wanted
  expect 0 oshrun -n 1 bash -c "$list"
  cmp out wanted
}
