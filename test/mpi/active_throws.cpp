// Prints the hooks that run, A for a pre hook and a for its post hook, when one of them throws.
#include <active-schedule.h>

namespace {

char thrower;

void hook(void* letter) {
  putchar(*static_cast<char*>(letter));
  if (*static_cast<char*>(letter) == thrower) throw thrower;
}

void run(active_schedule_t* schedule, int depth, char throwing) {
  thrower = throwing;
  try {
    active_schedule_execute(schedule, depth);
  } catch (char) {
    putchar('!');
    active_schedule_wait(schedule);
  }
  puts(".");
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  char pre[] = "ABCD";
  char post[] = "abcd";
  active_schedule_t* s = nullptr;
  for (int i = 0; i < 4; ++i) {
    s = active_schedule_append(s, MPI_COMM_WORLD, MPI_PROC_NULL, ACTIVE_SCHEDULE_SEND, pre,
                               MPI_CHAR, 1, hook, &pre[i], hook, &post[i]);
  }
  run(s, 1, 'C');
  run(s, 1, 'b');
  run(s, 0, 0);
  active_schedule_free(s);
  MPI_Finalize();
}
