/* misuse CASE: the last PE makes one mistake while the others wait. jobs/errors.sh checks what the
 * job says. Returning from main means that the mistake went unnoticed. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systole/channel.h>
#include <systole/coll.h>

#define CASE(NAME, ...) \
  if (strcmp(name, #NAME) == 0) __VA_ARGS__

static long word, words[64], lock, sync_words[SHMEM_SYNC_SIZE];
static const long kConstant = 5;

static void alone(const char* name, long* heap, shmem_team_t destroyed) {
  const int pes = shmem_n_pes();
  shmem_team_t world = SHMEM_TEAM_WORLD;
  long local[4] = {0};
  shmem_ctx_t ctx;
  shmem_ctx_create(0, &ctx);

  CASE(pe_too_high, shmem_long_p(heap, 1, pes));
  CASE(pe_negative, shmem_long_atomic_add(&word, 1, -1));
  CASE(pe_of_empty_put, shmem_putmem(NULL, NULL, 0, 77));
  CASE(pe_in_context, shmem_ctx_long_g(ctx, heap, pes));
  CASE(pe_in_quiet, shmem_pe_quiet((int[]){0, 77}, 2));
  CASE(stack_dest, printf("%p\n", (void*)local), shmem_long_put(local, heap, 1, 0));
  CASE(malloc_source, shmem_getmem(local, malloc(8), 8, 0));
  CASE(null_dest, shmem_int_p(NULL, 1, 0));
  CASE(null_source, shmem_putmem(heap, NULL, 8, 0));
  CASE(library_variable, shmem_getmem(local, stdout, 8, 0));
  CASE(past_the_end, shmem_putmem(words, heap, 1L << 30, 0));
  CASE(overflow, shmem_long_get(local, heap, SIZE_MAX / 4, 0));
  CASE(strided_past_the_end, shmem_long_iput(words, local, 1L << 30, 1, 2, 0));
  CASE(zero_stride, shmem_long_iget(local, heap, 1, 0, 2, 0));
  CASE(write_constant, shmem_long_p((long*)&kConstant, 1, 0));
  CASE(misaligned, shmem_long_atomic_inc((long*)((char*)heap + 4), 0));
  CASE(wait_on_stack, shmem_long_wait_until(local, SHMEM_CMP_EQ, 1));
  CASE(bad_comparison, shmem_long_test(&word, 42, 1));
  CASE(bad_signal, shmem_putmem_signal(heap, local, 8, (uint64_t*)&word, 1, 42, 0));
  CASE(lock_twice, shmem_set_lock(&lock), shmem_set_lock(&lock));
  CASE(unlock_free_lock, shmem_clear_lock(&lock));
  CASE(free_stack, shmem_free(local));
  CASE(free_inside, shmem_free(heap + 1));
  CASE(invalid_context, shmem_ctx_long_p(SHMEM_CTX_INVALID, heap, 1, 0));
  CASE(destroyed_context, shmem_ctx_destroy(ctx), shmem_ctx_long_p(ctx, heap, 1, 0));
  CASE(invalid_team, shmem_team_sync(SHMEM_TEAM_INVALID));
  CASE(destroyed_team, shmem_team_sync(destroyed));
  CASE(destroy_world, shmem_team_destroy(world));
  CASE(bad_root, shmem_long_broadcast(world, heap, words, 1, pes));
  CASE(private_reduction, shmem_long_sum_reduce(world, local, heap, 1));
  CASE(set_too_large, shmem_barrier(0, 1, pes, sync_words));
  CASE(set_without_me, shmem_barrier(0, 0, 1, sync_words));
  CASE(another_collective, shmem_long_sum_reduce(world, heap, words, 2));
  CASE(undefined_reduction, systole_allreduce(world, local, local, 1, SYSTOLE_DOUBLE, SYSTOLE_XOR));
  CASE(overlap, systole_alltoall(world, local, local, 8));
  CASE(null_buffer, systole_allgather(world, NULL, local, 8));
  CASE(not_borrowed, systole_return_buffer(world, local));
  CASE(small_receive, systole_recv(world, local, 8, 0, 1));
  CASE(small_receive_of_large, systole_recv(world, local, 24, 0, 2));
  CASE(waited_twice, {
    systole_request_t request = systole_isend(world, NULL, 0, 0, 9), copy = request;
    systole_wait(&request);
    systole_wait(&copy);
  });
  CASE(exit_with_receive, systole_irecv(world, words, 8, 0, 9, NULL), exit(0));
}

int main(int argc, char** argv) {
  const char* name = argc > 1 ? argv[1] : "";
  CASE(before_init, shmem_long_p(&word, 1, 0));
  CASE(query_before_init, shmem_my_pe());
  shmem_init();
  const int last = shmem_n_pes() - 1;
  long* heap = shmem_calloc(1 << 17, sizeof *heap);
  shmem_team_t team;
  shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, last + 1, NULL, 0, &team);
  shmem_team_destroy(team);

  CASE(all_at_once, shmem_long_p(heap, 1, 99));
  CASE(double_free, shmem_free(heap), shmem_free(heap));
  CASE(after_finalize, shmem_finalize(), shmem_long_g(heap, 0));
  CASE(finalize_twice, shmem_finalize(), shmem_finalize());
  if (shmem_my_pe() == 0) {
    CASE(small_receive, systole_send(SHMEM_TEAM_WORLD, words, 40, last, 1));
    CASE(small_receive_of_large, systole_send(SHMEM_TEAM_WORLD, heap, 1000000, last, 2));
  }
  if (shmem_my_pe() == last) alone(name, heap, team);
  shmem_barrier_all();
  return 0;
}
