/* One mistake with a device, named by the argument, or one case that needs a job of its own. */
#include <pthread.h>
#include <shmemx.h>
#include <signal.h>
#include <string.h>
#include <systole/channel.h>
#include <systole/coll.h>
#include <systole/device.h>
#include <unistd.h>

#include "check.h"

static systole_stream_t stream;
static char host[100000];

static void* touch(void* address) { return (void*)(long)*(volatile char*)address; }
static void touch_in_kernel(void* arguments) { touch(*(void**)arguments); }
static void wait_in_callback(void* unused) { (void)unused, systole_stream_wait(stream); }
static void keep_busy(void* unused) { (void)unused, pause(); }
static void take_time(void* unused) { (void)unused, usleep(500000); }
static void announce(void* text) { puts(text); }

static void wait_for_nothing(void) {
  static long never;
  shmem_long_wait_until(&never, SHMEM_CMP_EQ, 1);
}

typedef void (*handler_t)(int);

static handler_t fault_handler(void) {
  struct sigaction action;
  sigaction(SIGSEGV, NULL, &action);
  return action.sa_handler;
}

/* The lines of a file that hold a text. */
static int lines_with(const char* path, const char* text) {
  FILE* file = fopen(path, "r");
  int found = 0;
  for (char line[1024]; fgets(line, sizeof line, file);) found += strstr(line, text) != NULL;
  fclose(file);
  return found;
}

/* Nothing of a device is there before its first use or after finalize, in each of two lives. */
static void leave_nothing(void) {
  handler_t without_device = NULL;
  for (int life = 0; life < 2; ++life) {
    shmem_init();
    systole_allreduce(SHMEM_TEAM_WORLD, host, host, sizeof host, SYSTOLE_INT8, SYSTOLE_SUM);
    if (life == 0) without_device = fault_handler();
    CHECK(lines_with("/proc/self/status", "Threads:\t1\n") == 1);
    CHECK(fault_handler() == without_device);
    CHECK(lines_with("/proc/self/maps", "impl_cuda") +
              lines_with("/proc/self/maps", "systole-device") ==
          0);
    for (int i = 0; i < 2000; ++i) {
      stream = systole_stream_create(0);
      systole_stream_copy(stream, systole_device_alloc(0, 8), host, 8);
    }
    systole_stream_callback(stream, announce, "called back");
    int few_threads = 0;
    for (char line[] = "Threads:\t2\n"; line[9] <= '5'; ++line[9])
      few_threads += lines_with("/proc/self/status", line);
    CHECK(few_threads == 1 && fault_handler() != without_device);
    shmem_finalize();
  }
}

int main(int argc, char** argv) {
  const char* mistake = argv[argc - 1];
#define IS(NAME) (strcmp(mistake, NAME) == 0)
  if (IS("leave_nothing")) return leave_nothing(), checks_done();
  shmem_init();
  if (IS("beside_no_device") && shmem_my_pe() != 0)
    systole_allreduce(SHMEM_TEAM_WORLD, host, host, 8, SYSTOLE_INT8, SYSTOLE_SUM);
  stream = systole_stream_create(0);
  char* memory = systole_device_alloc(0, sizeof host);

  if (IS("touch")) touch(memory);
  if (IS("touch_during_kernel")) {
    pthread_t thread;
    systole_stream_launch(stream, keep_busy, NULL, 0);
    pthread_create(&thread, NULL, touch, memory);
    pthread_join(thread, NULL);
  }
  if (IS("touch_in_kernel")) systole_stream_launch(stream, touch_in_kernel, &memory, sizeof memory);
  if (IS("touch_nothing")) touch(argv[argc]);
  if (IS("pointer_outside_kernel")) systole_kernel_pointer(memory);
  if (IS("missing_wait")) {
    char* pinned = systole_pinned_alloc(20);
    memset(pinned, 1, 20);
    for (int i = 0; i < 20; ++i) systole_stream_copy(stream, pinned + i, memory, 1);
    CHECK(pinned[19] == 0);
  }
  if (IS("out_of_memory")) systole_device_alloc(0, 5 << 20);
  if (IS("reuse_after_free")) {
    /* With a limit of 4 MiB, each fits only if the pool gives the last one back. */
    for (size_t mib = 1; mib <= 3; ++mib) systole_device_free(systole_device_alloc(0, mib << 20));
    CHECK(systole_device_try_alloc(0, 4 << 20) == NULL);
  }
  if (IS("no_such_device")) systole_stream_create(2);
  if (IS("double_free")) systole_device_free(memory), systole_device_free(memory);
  if (IS("destroyed_stream")) systole_stream_destroy(stream);
  if (IS("overrun")) systole_stream_copy(stream, host, memory + (2 << 20) - 8, 16);
  if (IS("overlap")) systole_stream_copy(stream, memory, memory + 8, 16);
  if (IS("short_pitch")) systole_stream_copy_2d(stream, memory, 4, host, 8, 8, 2);
  if (IS("reduce_on_host"))
    systole_stream_reduce(stream, memory, memory, host, 1, SYSTOLE_INT8, SYSTOLE_SUM);
  if (IS("foreign_event")) systole_event_record(systole_event_create(1), stream);
  if (IS("wait_in_callback")) systole_stream_callback(stream, wait_in_callback, NULL);
  if (IS("not_symmetric")) shmem_putmem(memory, host, 8, 0);
  if (IS("wait_on_device"))
    shmem_long_wait_until(shmem_malloc_with_hints(8, SHMEMX_MALLOC_DEVICE), SHMEM_CMP_EQ, 1);
  if (IS("put")) shmem_putmem(host, memory, 8, 0);
  if (IS("broadcast")) systole_broadcast(SHMEM_TEAM_WORLD, memory, memory, 8, 0);
  if (IS("mixed_collective") || IS("only_root_on_device")) {
    char* buffer = (shmem_my_pe() == 0) == IS("mixed_collective") ? host : memory;
    systole_broadcast(SHMEM_TEAM_WORLD, buffer, buffer, 8, 0);
    wait_for_nothing();
  }
  if (IS("beside_no_device"))
    systole_allreduce(SHMEM_TEAM_WORLD, memory, memory, 8, SYSTOLE_INT8, SYSTOLE_SUM);
  if (IS("long_double"))
    systole_stream_reduce(stream, memory, memory, memory, 1, SYSTOLE_LONG_DOUBLE, SYSTOLE_SUM);
  if (IS("too_large") || IS("far_too_large")) {
    systole_isend(SHMEM_TEAM_WORLD, memory, sizeof host, 0, 0);
    systole_recv(SHMEM_TEAM_WORLD, host, IS("too_large") ? 50000 : 500, 0, 0);
  }
  if (IS("kernel_then_callback")) {
    systole_stream_reduce(stream, memory, memory, memory, 1, SYSTOLE_INT8, SYSTOLE_SUM);
    systole_stream_callback(stream, announce, "called back");
    for (;;) systole_progress();
  }
  if (IS("outlast_peer") && shmem_my_pe() == 0) {
    /* The other PE leaves at once, and a wait for a device is no deadlock. */
    systole_stream_launch(stream, take_time, NULL, 0);
  }
  if (IS("callback")) systole_stream_callback(stream, announce, "called back");
  systole_stream_wait(stream);
  CHECK(systole_stream_test(stream));
  return checks_done();
}
