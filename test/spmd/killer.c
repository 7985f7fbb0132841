/* killer SEED TIMES PES OSHRUN ARGUMENT...: starts a job that never ends, signals a random PE or
 * oshrun at a random moment, and checks the status and that nothing is left; so many times.
 *
 * The program must print something once it runs. Half of the moments lie before that. The killer
 * signals only its own descendants. It counts files and System V segments, so it needs folders and
 * an IPC namespace that nobody else uses, as in hosts.sh. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

/* Seconds after which a job counts as hung. */
static const double kPatience = 30;
static const char kOutput[] = "job.out", kErrors[] = "job.err";

static char trial[200];
static double began;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The length, after which comes a NUL. */
static size_t slurp(const char* path, char* text, size_t capacity) {
  FILE* file = fopen(path, "re");
  const size_t length = file ? fread(text, 1, capacity - 1, file) : 0;
  if (file) fclose(file);
  text[length] = '\0';
  return length;
}

static size_t about(pid_t pid, const char* what, char* text, size_t capacity) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, what);
  return slurp(path, text, capacity);
}

/* Zero for a process that is gone, or a zombie. */
static pid_t parent_of(pid_t pid) {
  char text[256];
  about(pid, "stat", text, sizeof text);
  const char* name_end = strrchr(text, ')');
  return name_end && name_end[2] != 'Z' ? (pid_t)strtol(name_end + 3, NULL, 10) : 0;
}

static bool has_variable(pid_t pid, const char* name, int value) {
  static char text[1 << 16];
  char wanted[64];
  const size_t length = (size_t)snprintf(wanted, sizeof wanted, "%c%s=%d", 0, name, value) + 1;
  return memmem(text, 1 + about(pid, "environ", text + 1, sizeof text - 1), wanted, length) != NULL;
}

/* A descendant that is this PE, or with -1 any descendant. Zero if there is none. */
static pid_t find(int pe) {
  DIR* folder = opendir("/proc");
  CHECK(folder != NULL);
  pid_t found = 0;
  for (const struct dirent* entry; !found && (entry = readdir(folder));) {
    const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
    pid_t ancestor = pid > 0 ? parent_of(pid) : 0;
    while (ancestor > 0 && ancestor != getpid()) ancestor = parent_of(ancestor);
    if (ancestor > 0 &&
        (pe < 0 || has_variable(pid, "SYSTOLE_PE", pe) || has_variable(pid, "PMIX_RANK", pe))) {
      found = pid;
    }
  }
  closedir(folder);
  return found;
}

static const char* context(void) {
  static char text[4000];
  char name[32] = "none\n";
  const pid_t left = find(-1);
  if (left) about(left, "comm", name, sizeof name);
  const size_t length =
      (size_t)snprintf(text, sizeof text, "%s\nfirst process left: %s", trial, name);
  slurp(kErrors, text + length, sizeof text - length);
  return text;
}

static void be_patient(const char* what) {
  CHECK_THAT(now() < began + kPatience, "waiting for %s: %s", what, context());
  usleep(500);
}

/* ---- What a job could leave ---- */

static FILE* listing;

static int list_entry(const char* path, const struct stat* file, int kind, struct FTW* place) {
  (void)file, (void)kind, (void)place;
  fprintf(listing, "%s\n", path);
  return 0;
}

/* The caller frees it. */
static char* inventory(void) {
  char* text = NULL;
  size_t length = 0;
  listing = open_memstream(&text, &length);
  const char* const folders[] = {"/dev/shm", "/run", getenv("TMPDIR")};
  for (int i = 0; i < 3; ++i) CHECK(folders[i] && nftw(folders[i], list_entry, 8, FTW_PHYS) == 0);
  char segments[2000];
  slurp("/proc/sysvipc/shm", segments, sizeof segments);
  fputs(segments, listing);
  fclose(listing);
  return text;
}

/* Open MPI's daemons can leave these if a job ends while it starts, with or without oshrun. */
static bool is_launchers(const char* line) {
  return strstr(line, "/ompi.") || strstr(line, "/prte.") || strstr(line, "_segment.");
}

static void check_nothing_is_new(const char* before, const char* after, bool excuses_launcher) {
  for (const char* end; (end = strchr(after, '\n')); after = end + 1) {
    char* line = strndup(after, (size_t)(end + 1 - after));
    CHECK_THAT(strstr(before, line) || (excuses_launcher && is_launchers(line)), "it left %s%s",
               line, context());
    free(line);
  }
}

/* ---- One job ---- */

static pid_t start(char** command) {
  const int out = creat(kOutput, 0600), err = creat(kErrors, 0600);
  began = now();
  const pid_t pid = fork();
  CHECK(out >= 0 && err >= 0 && pid >= 0);
  if (pid == 0) {
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    execvp(command[0], command);
    _exit(127);
  }
  close(out);
  close(err);
  return pid;
}

static void await_output(void) {
  for (struct stat file; stat(kOutput, &file) != 0 || file.st_size == 0;) be_patient("output");
}

/* As a shell reports it. If oshrun has started the PEs itself, it must be the last to go. */
static int await_end(pid_t oshrun, bool is_parent_of_pes) {
  int status = 0;
  while (waitpid(oshrun, &status, WNOHANG) != oshrun) be_patient("oshrun to end");
  if (is_parent_of_pes && WIFEXITED(status)) CHECK_THAT(find(-1) == 0, "%s", context());
  while (waitpid(-1, NULL, WNOHANG | __WALL) >= 0) be_patient("the job's processes to end");
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char** argv) {
  CHECK_THAT(argc > 4, "usage: killer SEED TIMES PES OSHRUN ARGUMENT...");
  const long seed = strtol(argv[1], NULL, 10), times = strtol(argv[2], NULL, 10);
  const long pes = strtol(argv[3], NULL, 10);
  srand48(seed);
  /* A shell's background jobs inherit it ignored. After the fork would be too late for some. */
  signal(SIGINT, SIG_DFL);
  CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  char* before = inventory();
  double start_up = 0, slowest = 0;
  bool is_parent_of_pes = false;
  long early = 0;

  for (long i = 0; i < times; ++i) {
    static const int signals[] = {SIGKILL, SIGKILL, SIGTERM, SIGINT};
    const int signal = signals[lrand48() % 4];
    const int pe = lrand48() % 3 == 0 ? -1 : (int)(lrand48() % pes);
    /* The first job shows how long start-up takes. */
    const bool in_start_up = lrand48() % 2 == 0 && i > 0;
    const double delay = drand48() * start_up;
    snprintf(trial, sizeof trial, "seed %ld, job %ld: signal %d to PE %d (-1 is oshrun), %.4f s %s",
             seed, i, signal, pe, delay, in_start_up ? "into start-up" : "after the first output");

    const pid_t oshrun = start(argv + 4);
    if (!in_start_up) {
      await_output();
      start_up = now() - began;
      is_parent_of_pes = parent_of(find(0)) == oshrun;
    }
    usleep((useconds_t)(delay * 1e6));
    pid_t victim = oshrun;
    while (pe >= 0 && !(victim = find(pe))) be_patient("the PE to start");
    began = now();
    CHECK_THAT(kill(victim, signal) == 0, "%s", context());
    const int status = await_end(oshrun, is_parent_of_pes);
    if (now() - began > slowest) slowest = now() - began;
    early += in_start_up;

    CHECK_THAT(status == 128 + signal, "status %d: %s", status, context());
    char* after = inventory();
    check_nothing_is_new(before, after, in_start_up && !is_parent_of_pes);
    free(before);
    before = after;
  }
  free(before);
  printf("%ld jobs, %ld in start-up; the slowest was gone after %.2f s\n", times, early, slowest);
  return checks_done();
}
