# shellcheck shell=bash
# A mistake in a call ends the job, with one message that names the function and the value.

runs together '.*'

refused() {
  expect 1 oshrun -n 3 "$BIN/misuse" "$1"
  has err "${@:2}"
  [ "$(wc -l <err)" = 1 ] || fail "not exactly one line"
}

while IFS='|' read -r name function text; do
  define "$name" refused "$name" "$function: " "$text"
done <<'EOF'
pe_too_high|shmem_long_p|PE 3 is out of range
pe_negative|shmem_long_atomic_add|PE -1 is out of range
pe_of_empty_put|shmem_putmem|PE 77
pe_in_context|shmem_ctx_long_g|PE 3
pe_in_quiet|shmem_pe_quiet|PE 77
all_at_once|shmem_long_p|PE 99
malloc_source|shmem_getmem|is not symmetric
null_dest|shmem_int_p|dest NULL is not symmetric
null_source|shmem_putmem|source is NULL
library_variable|shmem_getmem|libc.so
past_the_end|shmem_putmem|1073741824 bytes run past the end
overflow|shmem_long_get|overflows
strided_past_the_end|shmem_long_iput|past the end
zero_stride|shmem_long_iget|sst is 0
write_constant|shmem_long_p|is a constant
misaligned|shmem_long_atomic_inc|not aligned to 8
wait_on_stack|shmem_long_wait_until|is not symmetric
bad_comparison|shmem_long_test|cmp is 42
bad_signal|shmem_putmem_signal|sig_op is 42
lock_twice|shmem_set_lock|already held
unlock_free_lock|shmem_clear_lock|not held
free_stack|shmem_free|not a block
free_inside|shmem_free|not a block
double_free|shmem_free|already free
invalid_context|shmem_ctx_long_p|SHMEM_CTX_INVALID
destroyed_context|shmem_ctx_long_p|has been destroyed
invalid_team|shmem_team_sync|SHMEM_TEAM_INVALID
destroyed_team|shmem_team_sync|has been destroyed
destroy_world|shmem_team_destroy|SHMEM_TEAM_WORLD
bad_root|shmem_long_broadcast|PE_root 3
private_reduction|shmem_long_sum_reduce|is not symmetric
set_too_large|shmem_barrier|does not fit
set_without_me|shmem_barrier|does not include this PE
undefined_reduction|systole_allreduce|is not defined on type
overlap|systole_alltoall|overlap
null_buffer|systole_allgather|dest is NULL
not_borrowed|systole_return_buffer|not on loan
small_receive|systole_recv|40 bytes from PE 0 is larger than its receive of 8 bytes
small_receive_of_large|systole_recv|1000000 bytes from PE 0 is larger than its receive of 24 bytes
waited_twice|systole_wait|already complete
exit_with_receive|systole_irecv|unfinished
before_init|shmem_long_p|before shmem_init
query_before_init|shmem_my_pe|before shmem_init
after_finalize|shmem_long_g|after shmem_finalize
finalize_twice|shmem_finalize|after shmem_finalize
EOF

test_the_bad_address_is_shown() {
  refused stack_dest "on PE 2" shmem_long_put
  has err "dest $(cat out) is not symmetric"
}

test_no_mistake_no_message() {
  expect 0 oshrun -n 3 "$BIN/misuse"
  [ ! -s err ] || fail "a correct job printed something"
}
