# shellcheck shell=bash
# The binary interface, against what contrib/freeze-abi.sh recorded in abi/.

runs together '.*'

frozen=$SOURCE/abi

keeps_its_symbols() {
  [ -e "$PREFIX/lib/$1.so" ] || skip "$1 is not built"
  "$frozen/symbols.sh" "$PREFIX/lib/$1.so" >exported
  [ -s "$frozen/$1.symbols" ] || fail "nothing is recorded"
  if grep -vxFf exported "$frozen/$1.symbols" >out; then fail "the soname or a symbol is gone"; fi
}
for library in libsystole libsystole-mpi; do
  define "${library/-/_}_keeps_its_symbols" keeps_its_symbols "$library"
done

test_parameters_and_options_keep_their_names() {
  local file name
  "$frozen/names.sh" "$PREFIX" >present
  has "$frozen/names" "bin/oshrun --mca" "lib/libsystole.so base_verbose"
  grep -vxFf present "$frozen/names" | while read -r file name; do
    [ ! -e "$PREFIX/$file" ] || fail "$file has lost $name"
  done
}

test_an_old_parameter_file_opens_whole() {
  SYSTOLE_MCA_base_param_files=$frozen/mca-params.conf expect 0 oshrun -n 2 systole-sort --keys 1000
  [ ! -s err ] || fail "it complains"
  expect 0 systole_info --mca base_param_files "$frozen/mca-params.conf" --param coll_basic_rules
  has out "allreduce:64k-1m:2=ring"
}

test_structures_only_grow() {
  expect 0 "$frozen/layout.sh" "$frozen/include" "$PREFIX/include"
}

# notices HEADER SED-COMMAND TEXT: the layout check fails on this change.
notices() {
  cp -R "$frozen/include" changed
  sed -i "$2" "changed/systole/mca/$1"
  expect 1 "$frozen/layout.sh" "$frozen/include" changed
  cat err >>out
  has out "$3"
}
define a_moved_field_is_noticed notices channel.h 's/  int peer;/  long first; int peer;/' \
  "offsetof(struct systole_channel_request, peer)"
define a_changed_signature_is_noticed notices boot.h 's/long (\*get)/int (*get)/' \
  "systole_boot_module.get has another type"

test_a_plugin_from_the_frozen_headers_works() {
  local framework
  expect 0 cc -Wall -Werror -shared -fPIC -I"$frozen/include" "$frozen/mca_frozen.c" -o mca_frozen.so
  export SYSTOLE_MCA_base_component_path=$PWD
  passes 2 calls
  count 2 out "hello from boot after 2 calls"
  count 2 out "hello from rma after 5 calls"
  count 2 out "hello from atomic after 5 calls"
  count 2 out "hello from coll after 10 calls"
  for framework in channel sched; do
    grep -qE "hello from $framework after [1-9]" out || fail "$framework saw no call"
  done
  expect 0 systole_check --rule properties device frozen
  has out "pass  properties"
}

# Even where it serves nothing, it changes how all modules sign their collectives.
test_a_frozen_plugin_below_basic_leaves_collectives_matched() {
  sed 's/SYSTOLE_MCA_WRAPS/0/' "$frozen/mca_frozen.c" >mca_frozen.c
  expect 0 cc -shared -fPIC -I"$frozen/include" mca_frozen.c -o mca_frozen.so
  for framework in boot rma atomic channel sched coll; do export "SYSTOLE_MCA_${framework}_frozen_priority=1"; done
  SYSTOLE_MCA_base_component_path=$PWD passes 2 sleepers
}
