# shellcheck shell=bash
# What is installed: symbols and pkg-config.

runs together '.*'

test_only_the_public_api_is_exported() {
  nm -D --defined-only "$PREFIX/lib/libsystole.so" | awk '{ print $3 }' | sort >exported
  printf '#include <%s>\n' pshmem.h systole/coll.h systole/channel.h systole/schedule.h systole/inspect.h \
    shmemx.h systole/window.h systole/mailbox.h systole/trace.h prt.h |
    oshcc -std=c99 -E -P -x c - | grep -oE '\w+ ?\(' | tr -d ' (' |
    grep -E '^(p?(shmem_.*|start_pes|_my_pe|_num_pes|sh(malloc|memalign|realloc|free))|(shmemx|systole|prt)_.*)$' |
    grep -vxE 'systole_(type_size|reduction_valid|layout_size|coll_(op_name|team_pe|complete)|.*_t)|prt_.*_t' |
    sort -u - <(printf 'systole_direct_%s\n' atomic rma) >declared
  diff declared exported >out || fail "the headers and the library differ"
  [ "$(grep -c '^shmem_' exported)" -ge 1777 ] || fail "too few routines"
  nm -D --defined-only "$PREFIX/lib/systole/mca_basic.so" | awk '$3 !~ /^mca_(.*_basic_component|coll_basic_tuning)$/' >out
  [ ! -s out ] || fail "the component exports more than its tables"
}

test_pkg_config_builds_a_program() {
  # shellcheck disable=SC2046 # the flags are separate words
  expect 0 cc "$SOURCE/spmd/calls.c" -o calls \
    $(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs systole)
  BIN=$PWD passes 2 calls
}
