/* active-schedule.h in a program that calls only MPI_Init: active SEED [long], or active --MISTAKE.
 */
#include <active-schedule.h>
#include <dlfcn.h>
#include <string.h>

#include "../spmd/hook_order.h"

enum { kMostTransfers = 20, kRuns = 3 };

typedef struct {
  size_t id;
  int index, sends, peer;
  int count, stride; /* of bytes */
  unsigned char* buffer;
} item;

static int me, ranks, run, in_progress;
static uint64_t common, own;
static hook_order order;
static active_schedule_t* schedule;

static void progress_now_and_then(void) {
  in_progress = 1;
  if (below(&own, 4) == 0) active_schedule_progress(schedule);
  in_progress = 0;
}

static void pre(void* argument) {
  const item* it = argument;
  CHECK(!in_progress);
  saw_pre(&order, it->index);
  memset(it->buffer, 0, (size_t)it->count * (size_t)it->stride);
  for (int b = 0; it->sends && b < it->count; ++b) {
    it->buffer[(size_t)b * (size_t)it->stride] = payload(it->id, run, (size_t)b);
  }
  progress_now_and_then();
}

static void post(void* argument) {
  const item* it = argument;
  CHECK(!in_progress);
  saw_post(&order, it->index);
  size_t wrong = 0;
  for (size_t b = 0, stride = (size_t)it->stride; b < (size_t)it->count * stride; ++b) {
    wrong += it->buffer[b] != (b % stride == 0 ? payload(it->id, run, b / stride) : 0);
    it->buffer[b] = 0;
  }
  CHECK_THAT(wrong == 0, "transfer %zu has %zu wrong bytes", it->id, wrong);
  progress_now_and_then();
}

static void add(item* it, MPI_Comm comm, int prepends) {
  MPI_Datatype type = MPI_BYTE;
  if (it->stride > 1) {
    MPI_Type_vector(it->count, 1, it->stride, MPI_BYTE, &type);
    MPI_Type_commit(&type);
  }
  schedule = (prepends ? active_schedule_prepend : active_schedule_append)(
      schedule, comm, it->peer, it->sends ? ACTIVE_SCHEDULE_SEND : ACTIVE_SCHEDULE_RECV, it->buffer,
      type, it->stride > 1 ? 1 : it->count, pre, it, post, it);
  if (it->stride > 1) MPI_Type_free(&type);
}

/* All take the transfers in one order, so a depth of 1 will do, for a rank's sends to itself. */
static void random_schedule(MPI_Comm comm, int members) {
  static size_t transfers;
  int rank;
  MPI_Comm_rank(comm, &rank);
  item items[2 * kMostTransfers];
  int count = 0, least_depth = 0;
  for (size_t left = below(&common, kMostTransfers + 1); left > 0; --left, ++transfers) {
    const int from = (int)below(&common, (size_t)members),
              to = (int)below(&common, (size_t)members);
    const int bytes = (int)below(&common, below(&common, 6) == 0 ? 50000 : 400);
    if (from == rank)
      items[count++] = (item){.id = transfers, .sends = 1, .peer = to, .count = bytes};
    if (to == rank) items[count++] = (item){.id = transfers, .peer = from, .count = bytes};
    least_depth |= from == rank && to == rank;
  }
  schedule = NULL;
  for (int low = (int)below(&own, (size_t)count + 1), high = low; high - low < count;) {
    const int prepends = high == count || (low > 0 && below(&own, 2) == 0);
    item* it = &items[prepends ? --low : high++];
    it->index = (int)(it - items);
    it->stride = 1 + (int)below(&own, 3);
    it->buffer = malloc((size_t)it->count * (size_t)it->stride + 1);
    add(it, comm, prepends);
  }
  int listed = 0;
  for (active_schedule_t* s = schedule; s != NULL; s = s->next, ++listed) {
    CHECK(s->addr == items[listed].buffer && s->peer == items[listed].peer && s->comm == comm &&
          s->post_data == &items[listed] && s->req != MPI_REQUEST_NULL);
  }
  CHECK(listed == count);

  for (run = 0; run < kRuns; ++run) {
    const int depth = least_depth + (int)below(&own, 6);
    const int whole = below(&own, 3) == 0;
    order = (hook_order){.items = count, .window = whole ? count : depth + 1, .in_order = 1};
    if (whole) {
      active_schedule_start(schedule);
      progress_now_and_then();
      active_schedule_wait(schedule);
    } else {
      active_schedule_execute(schedule, depth);
    }
    saw_end(&order);
  }
  active_schedule_free(schedule);
  for (int i = 0; i < count; ++i) free(items[i].buffer);
}

static active_schedule_t* add_int(active_schedule_t* s, MPI_Comm comm, int peer, int direction,
                                  int* word) {
  return active_schedule_append(s, comm, peer, direction, word, MPI_INT, 1, NULL, NULL, NULL, NULL);
}

static void the_tag_is_reserved(void) {
  const int* largest;
  int found, word = 5, other = 6;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &largest, &found);
  const char* chosen = getenv("SYSTOLE_MCA_sched_mpi_tag");
  MPI_Request own_receive;
  MPI_Irecv(&other, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &own_receive);
  active_schedule_t* s = add_int(NULL, MPI_COMM_SELF, 0, ACTIVE_SCHEDULE_SEND, &word);
  active_schedule_start(s);
  MPI_Recv(&found, 1, MPI_INT, 0, chosen ? atoi(chosen) : *largest, MPI_COMM_SELF,
           MPI_STATUS_IGNORE);
  active_schedule_wait(s);
  active_schedule_free(s);
  CHECK(found == 5 && other == 6);
  MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
  MPI_Wait(&own_receive, MPI_STATUS_IGNORE);
}

/* Rank 0 is one group, and talks to the last rank of the other. It also changes an item's address.
 */
static void across_groups(void) {
  MPI_Comm group, both;
  MPI_Comm_split(MPI_COMM_WORLD, me > 0, me, &group);
  MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, me == 0, 1, &both);
  int words[2] = {me + 10, me + 20};
  active_schedule_t* s = add_int(NULL, both, MPI_PROC_NULL, ACTIVE_SCHEDULE_RECV, words);
  if (me == 0) s = add_int(s, both, ranks - 2, ACTIVE_SCHEDULE_RECV, words);
  if (me == ranks - 1) s = add_int(s, both, 0, ACTIVE_SCHEDULE_SEND, words);
  active_schedule_execute(s, 0);
  if (s->next != NULL) s->next->addr = &words[1];
  active_schedule_execute(s, 0);
  CHECK(me != 0 || (words[0] == ranks + 9 && words[1] == ranks + 19));
  active_schedule_free(s);
  MPI_Comm_free(&both);
  MPI_Comm_free(&group);
}

static void items_can_trade_their_datatypes(void) {
  int words[2][4] = {{0}, {1, 2, 3, 4}};
  active_schedule_t* s = NULL;
  for (int sends = 0; sends < 2; ++sends) {
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2 + sends, MPI_INT, &type);
    MPI_Type_commit(&type);
    s = active_schedule_append(s, MPI_COMM_SELF, 0,
                               sends ? ACTIVE_SCHEDULE_SEND : ACTIVE_SCHEDULE_RECV, words[sends],
                               type, 1, NULL, NULL, NULL, NULL);
    MPI_Type_free(&type);
  }
  for (int round = 0; round < 3; ++round) {
    memset(words[0], 0, sizeof words[0]);
    active_schedule_execute(s, 1);
    CHECK(words[0][2] == (round % 2 ? 0 : 4) && words[0][3] == (round % 2 ? 3 : 0));
    MPI_Datatype first = s->type;
    s->type = s->next->type;
    s->next->type = first;
  }
  active_schedule_free(s);
}

static void a_list_grows_after_its_end_is_freed(void) {
  int words[3] = {0, 1, 2};
  active_schedule_t* s = add_int(NULL, MPI_COMM_SELF, 0, ACTIVE_SCHEDULE_SEND, &words[1]);
  s = active_schedule_prepend(s, MPI_COMM_SELF, 0, ACTIVE_SCHEDULE_RECV, words, MPI_INT, 1, NULL,
                              NULL, NULL, NULL);
  for (int round = 0; round < 2; ++round) {
    active_schedule_t* end = s->next;
    s->next = NULL;
    active_schedule_free(end);
    s = add_int(s, MPI_COMM_SELF, 0, ACTIVE_SCHEDULE_SEND, &words[2 - round]);
    CHECK(s->next != NULL && s->next->next == NULL);
    active_schedule_execute(s, 1);
    CHECK(words[0] == 2 - round);
  }
  active_schedule_free(s);
}

static void a_long_list_works(void) {
  enum { kPairs = 50000 };
  static int out[kPairs], in[kPairs];
  const int previous = (me + ranks - 1) % ranks;
  active_schedule_t* s = NULL;
  for (int i = 0; i < kPairs; ++i) {
    s = add_int(s, MPI_COMM_WORLD, previous, ACTIVE_SCHEDULE_RECV, &in[i]);
    s = add_int(s, MPI_COMM_WORLD, (me + 1) % ranks, ACTIVE_SCHEDULE_SEND, &out[i]);
  }
  for (int round = 1; round <= 2; ++round) {
    for (int i = 0; i < kPairs; ++i) out[i] = i * round + me;
    round == 1 ? active_schedule_execute(s, 100) : active_schedule_start(s);
    for (int i = 0; i < 100; ++i) active_schedule_progress(s);
    active_schedule_wait(s);
    int wrong = 0;
    for (int i = 0; i < kPairs; ++i) wrong += in[i] != i * round + previous;
    CHECK(wrong == 0);
  }
  active_schedule_free(s);
}

static void make_mistake(const char* name) {
#define IS(mistake) (strcmp(name, mistake) == 0)
  static int words[2];
  const int peer = ranks > 1 ? !me : me;
  active_schedule_t* s = add_int(NULL, IS("comm") ? MPI_COMM_NULL : MPI_COMM_WORLD,
                                 IS("peer") ? 99 : peer, IS("direction") ? 0 : 2, words);
  if (IS("depth")) active_schedule_execute(s, -2);
  if (IS("truncated")) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    s = active_schedule_append(s, MPI_COMM_WORLD, peer, 1, words, MPI_INT, 1 + me, 0, 0, 0, 0);
    active_schedule_execute(s, 1);
  }
  active_schedule_start(s);
  if (IS("restart")) active_schedule_start(s);
  if (IS("free")) active_schedule_free(s);
#undef IS
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "--early") == 0) make_mistake("");
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc > 1 && argv[1][0] == '-') make_mistake(argv[1] + 2);
  common = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
  own = common * 1000003 + (uint64_t)me + 1;

  int level;
  MPI_Query_thread(&level);
  CHECK(dlsym(dlopen(NULL, RTLD_LAZY), "systole_progress") != NULL || level == MPI_THREAD_SINGLE);

  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &reversed);
  /* The last rank's list is empty, and it has not yet made any. */
  if (ranks > 1) random_schedule(MPI_COMM_WORLD, ranks - 1);
  for (int round = 0; round < 30; ++round) {
    random_schedule(round % 2 ? reversed : MPI_COMM_WORLD, ranks);
  }
  MPI_Comm_free(&reversed);
  the_tag_is_reserved();
  items_can_trade_their_datatypes();
  a_list_grows_after_its_end_is_freed();
  if (ranks > 1) across_groups();
  if (argc > 2) a_long_list_works();
  MPI_Finalize();
  return checks_done();
}
