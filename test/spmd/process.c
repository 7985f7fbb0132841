/* process WHAT [HOW]: a PE is also an ordinary process, with children, files and exit handlers. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <systole/channel.h>
#include <unistd.h>

#include "check.h"

static const char *what = "", *how = "";
static int me, next;
static long word, sum;

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

static void communicate(void) {
  const long one = 1;
  shmem_barrier_all();
  shmem_long_p(&word, one, next);
  shmem_barrier_all();
  CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &word, 1) == 0 && sum == shmem_n_pes());
}

static void fork_children(void) {
  for (int leaves_by_exit = 0; leaves_by_exit < 2; leaves_by_exit++) {
    communicate();
    const pid_t child = fork();
    if (child == 0) {
      const int status = word == 1 ? 42 : 1;
      word = 9;
      leaves_by_exit ? exit(status) : _exit(status);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK_THAT(WIFEXITED(status) && WEXITSTATUS(status) == 42, "status %#x", (unsigned)status);
    CHECK(word == 1);
  }
}

/* The program's own files then take the numbers. The test looks at them when the job is over. */
static void close_descriptors(void) {
  enum { kBytes = 4 << 20, kFiles = 40 };
  char* block = shmem_malloc(kBytes);
  memset(block, 7, kBytes);
  shmem_free(block);
  closefrom(3);
  for (int i = 0; i < kFiles; i++) {
    char name[32];
    snprintf(name, sizeof name, "own.%d.%d", me, i);
    const int fd = open(name, O_CREAT | O_RDWR, 0600);
    CHECK(write(fd, "precious\n", 9) == 9);
  }
  block = shmem_calloc(kBytes, 1);
  CHECK(memchr(block, 7, kBytes) == NULL);
  block[kBytes / 2] = 8;
  CHECK(shmem_malloc(8) != NULL);
  block = shmem_realloc(block, 2 * (size_t)kBytes);
  CHECK(block[kBytes / 2] == 8);
  shmem_free(block);
  communicate();
}

static void* write_records(void* log) {
  for (long i = 0;; i++) {
    fprintf(log, "%09ld\n", i);
    if (me % 2 == 0 || i % 1000 == 999) fflush(log);
    if (i % 1000 == 999 && i > 100000) usleep(200); /* keeps the file small */
  }
  return NULL;
}

/* PE 0 ends the job while the others write, and while a thread of its own does. */
static void write_log(void) {
  char name[32];
  snprintf(name, sizeof name, "log.%d", me);
  FILE* log = fopen(name, "w");
  shmem_barrier_all();
  if (me != 0) write_records(log);
  pthread_t writer;
  pthread_create(&writer, NULL, write_records, log);
  usleep(20000);
  if (is(how, "global_exit")) shmem_global_exit(0);
  if (is(how, "error")) shmem_long_p(&word, 1, -1);
  exit(3);
}

static void start_helper(void) {
  if (me != 0) return;
  FILE* helper = popen(how, "w");
  if (is(what, "filter")) {
    dup2(fileno(helper), STDOUT_FILENO);
    helper = stdout;
  }
  for (int i = 100000; i > 0; i--) fprintf(helper, "%d\n", i);
  if (is(what, "helper_at_global_exit")) shmem_global_exit(0);
}

static void say_goodbye(void) {
  communicate();
  shmem_free(shmem_malloc(8));
  if (is(how, "finalize")) shmem_finalize();
  checks_done();
}

__attribute__((destructor)) static void destructor(void) {
  if (is(what, "destructor")) say_goodbye();
}

/* A large packet between private buffers needs cross-memory attach on one host. */
static void* outlive_main(void* main_thread) {
  enum { kBytes = 1 << 20 };
  void* result = NULL;
  CHECK(pthread_join((pthread_t)main_thread, &result) == 0 && result == &word);
  usleep(100000);
  char* sent = memset(malloc(kBytes), 5, kBytes);
  char* received = calloc(kBytes, 1);
  systole_request_t send = systole_isend(SHMEM_TEAM_WORLD, sent, kBytes, next, 0);
  systole_recv(SHMEM_TEAM_WORLD, received, kBytes, (me + shmem_n_pes() - 1) % shmem_n_pes(), 0);
  systole_wait(&send);
  CHECK(memcmp(sent, received, kBytes) == 0);
  free(sent);
  free(received);
  say_goodbye();
  return NULL;
}

static void note_arrival(void* text) { puts(text); }

/* One receive gets its packet while its PE is in shmem_finalize, and one never does. */
static void leave_receives(void) {
  static long early, late;
  if (me == 0) {
    systole_on_complete(systole_irecv(SHMEM_TEAM_WORLD, &early, 8, 1, 1, NULL), note_arrival,
                        "the packet came");
    systole_request_t never = systole_irecv(SHMEM_TEAM_WORLD, &late, 8, 1, 2, NULL);
    if (is(how, "callback")) systole_on_complete(never, note_arrival, "a packet from nowhere");
  } else if (me == 1) {
    usleep(300000);
    systole_send(SHMEM_TEAM_WORLD, &word, 8, 0, 1);
  }
}

int main(int argc, char** argv) {
  if (argc > 1) what = argv[1];
  if (argc > 2) how = argv[2];
  if (is(what, "handler")) atexit(say_goodbye);
  shmem_init();
  me = shmem_my_pe();
  next = (me + 1) % shmem_n_pes();
  communicate();

  if (is(what, "handler") || is(what, "destructor")) return 0;
  if (is(what, "pthread_exit")) {
    pthread_t thread;
    pthread_create(&thread, NULL, outlive_main, (void*)pthread_self());
    pthread_exit(&word);
  }
  if (is(what, "fork")) fork_children();
  if (is(what, "descriptors")) close_descriptors();
  if (is(what, "log")) write_log();
  if (strncmp(what, "helper", 6) == 0 || is(what, "filter")) start_helper();
  if (is(what, "receives")) leave_receives();
  if (is(what, "late") && me == atoi(how)) sleep(argc > 3 ? (unsigned)atoi(argv[3]) : 0);
  if (is(what, "close_low")) close_range(3, 63, 0);
  if (is(what, "close_all")) closefrom(3);
  if (strncmp(what, "close_", 6) == 0) communicate();
  shmem_finalize();
  return is(what, "filter") ? 0 : checks_done();
}
