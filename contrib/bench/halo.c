/* Times the exchange of a periodic 3D grid's six faces in four ways, which take turns in one job: a
 * native schedule, active-schedule.h, and MPI's persistent and nonblocking requests. The last three
 * use subarray datatypes on private memory.
 *
 *   oshcc -O2 halo.c -o halo
 *   SYSTOLE_MPI_KEEP_THREAD_LEVEL=1 oshrun -n 2 ./halo [EDGE]...
 *
 * The variable keeps MPI at its fastest thread level. Each PE has EDGE^3 doubles. As a solver
 * would, it writes its faces before each exchange and reads its halo after; that is checked, but
 * not timed. `split` is the dimension with the most PEs; the faces across dimension 2 are single
 * elements. Times are in microseconds: the median of nine batches. */
#include <active-schedule.h>
#include <shmem.h>
#include <systole/schedule.h>

enum { kBatches = 9, kItems = 12 };
enum Way { kNative, kActive, kPersistent, kNonblocking, kWays };

typedef struct {
  int sends, peer;
  int starts[3], subsizes[3];
  MPI_Datatype type;
} face;

static int me, edge;
static face faces[kItems];
static double *symmetric, *private;
static systole_schedule_t native;
static active_schedule_t* active;
static MPI_Request persistent[kItems];

/* All the receives come first. Sends go down and then up, so receives come from above first. */
static void find_faces(int split) {
  int sorted[3] = {0, 0, 0};
  MPI_Dims_create(shmem_n_pes(), 3, sorted);
  int dims[3];
  for (int d = 0; d < 3; ++d) dims[(split + d) % 3] = sorted[d];
  MPI_Comm grid;
  MPI_Cart_create(MPI_COMM_WORLD, 3, dims, (int[]){1, 1, 1}, 0, &grid);
  for (int i = 0; i < kItems; ++i) {
    const int sends = i >= kItems / 2;
    const int d = i % 6 / 2;
    const int is_upper = sends == i % 2;
    face* f = &faces[i];
    *f = (face){.sends = sends, .starts = {1, 1, 1}, .subsizes = {edge, edge, edge}};
    int other;
    MPI_Cart_shift(grid, d, is_upper ? 1 : -1, &other, &f->peer);
    f->subsizes[d] = 1;
    f->starts[d] = is_upper ? edge + !sends : sends;
  }
  MPI_Comm_free(&grid);
}

static void set_up(void) {
  const size_t n = (size_t)edge + 2;
  symmetric = shmem_calloc(n * n * n, sizeof(double));
  private = calloc(n * n * n, sizeof(double));
  if (symmetric == NULL || private == NULL) {
    fprintf(stderr, "halo: no memory for an edge of %d\n", edge);
    shmem_global_exit(1);
  }
  native = systole_schedule_create(SHMEM_TEAM_WORLD, 0);
  active = NULL;
  for (int i = 0; i < kItems; ++i) {
    face* f = &faces[i];
    const systole_layout_t layout = systole_layout_subblock(
        3, (size_t[]){n, n, n}, (size_t[]){f->subsizes[0], f->subsizes[1], f->subsizes[2]},
        (size_t[]){f->starts[0], f->starts[1], f->starts[2]}, sizeof(double));
    systole_schedule_append(native, f->sends ? SYSTOLE_SCHEDULE_SEND : SYSTOLE_SCHEDULE_RECV,
                            f->peer, symmetric, layout, NULL, NULL, NULL, NULL);
    MPI_Type_create_subarray(3, (int[]){edge + 2, edge + 2, edge + 2}, f->subsizes, f->starts,
                             MPI_ORDER_C, MPI_DOUBLE, &f->type);
    MPI_Type_commit(&f->type);
    active = active_schedule_append(active, MPI_COMM_WORLD, f->peer,
                                    f->sends ? ACTIVE_SCHEDULE_SEND : ACTIVE_SCHEDULE_RECV, private,
                                    f->type, 1, NULL, NULL, NULL, NULL);
    if (f->sends) {
      MPI_Send_init(private, 1, f->type, f->peer, i % 6, MPI_COMM_WORLD, &persistent[i]);
    } else {
      MPI_Recv_init(private, 1, f->type, f->peer, i % 6, MPI_COMM_WORLD, &persistent[i]);
    }
  }
  systole_schedule_commit(native);
}

static void tear_down(void) {
  for (int i = 0; i < kItems; ++i) {
    MPI_Request_free(&persistent[i]);
    MPI_Type_free(&faces[i].type);
  }
  active_schedule_free(active);
  systole_schedule_free(&native);
  free(private);
  shmem_free(symmetric);
}

static void exchange(enum Way way) {
  if (way == kNative) {
    systole_schedule_start(native);
    systole_schedule_wait(native);
  } else if (way == kActive) {
    active_schedule_start(active);
    active_schedule_wait(active);
  } else if (way == kPersistent) {
    MPI_Startall(kItems, persistent);
    MPI_Waitall(kItems, persistent, MPI_STATUSES_IGNORE);
  } else {
    MPI_Request requests[kItems];
    for (int i = 0; i < kItems; ++i) {
      const face* f = &faces[i];
      if (f->sends) {
        MPI_Isend(private, 1, f->type, f->peer, i % 6, MPI_COMM_WORLD, &requests[i]);
      } else {
        MPI_Irecv(private, 1, f->type, f->peer, i % 6, MPI_COMM_WORLD, &requests[i]);
      }
    }
    for (int i = 0; i < kItems; ++i) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  }
}

/* Writes the faces that are sent, or checks those that were received. */
static void visit(double* grid, int sends, long step) {
  const long n = edge + 2;
  long wrong = 0;
  for (const face* f = faces; f < faces + kItems; ++f) {
    const double value = (double)step * shmem_n_pes() + (sends ? me : f->peer);
    for (long i = f->starts[0]; f->sends == sends && i < f->starts[0] + f->subsizes[0]; ++i) {
      for (long j = f->starts[1]; j < f->starts[1] + f->subsizes[1]; ++j) {
        double* row = &grid[(i * n + j) * n + f->starts[2]];
        for (long k = 0; sends && k < f->subsizes[2]; ++k) row[k] = value;
        for (long k = 0; !sends && k < f->subsizes[2]; ++k) wrong += row[k] != value;
      }
    }
  }
  if (wrong == 0) return;
  fprintf(stderr, "halo: %ld wrong cells on PE %d\n", wrong, me);
  shmem_global_exit(1);
}

static double batch(enum Way way) {
  static long step;
  double* grid = way == kNative ? symmetric : private;
  const int rounds = 2 + 200000 / (edge * edge + 200);
  double total = 0;
  for (int round = -2; round < rounds; ++round) {
    visit(grid, 1, ++step);
    const double start = MPI_Wtime();
    exchange(way);
    if (round >= 0) total += MPI_Wtime() - start;
    visit(grid, 0, step);
  }
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return total / rounds * 1e6;
}

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void measure(int split) {
  find_faces(split);
  set_up();
  double times[kWays][kBatches];
  for (int b = 0; b < kBatches; ++b) {
    /* In a changing order, because a way may gain from the caches that the last one left. */
    for (int turn = 0; turn < kWays; ++turn) {
      const enum Way way = (enum Way)(turn ^ b % kWays);
      times[way][b] = batch(way);
    }
  }
  double t[kWays];
  for (int way = 0; way < kWays; ++way) {
    qsort(times[way], kBatches, sizeof(double), compare);
    t[way] = times[way][kBatches / 2];
  }
  if (me == 0) {
    printf("%5d %5d %10.2f %10.2f %10.2f %11.2f %17.2f %17.2f %18.2f\n", edge, split, t[kNative],
           t[kActive], t[kPersistent], t[kNonblocking], t[kPersistent] / t[kNative],
           t[kPersistent] / t[kActive], t[kNonblocking] / t[kActive]);
  }
  tear_down();
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  shmem_init();
  me = shmem_my_pe();
  static const char* const usual[] = {"4", "16", "32", "64", "128", "256"};
  const int count = argc > 1 ? argc - 1 : (int)(sizeof usual / sizeof *usual);
  if (me == 0) {
    puts(
        " edge split     native     active persistent nonblocking persistent/native "
        "persistent/active nonblocking/active");
  }
  for (int i = 0; i < count; ++i) {
    char* end;
    const char* word = argc > 1 ? argv[i + 1] : usual[i];
    const long number = strtol(word, &end, 10);
    if (*end != '\0' || number < 1 || number > 4096) {
      if (me == 0) fprintf(stderr, "halo: an edge is from 1 to 4096, not '%s'\n", word);
      shmem_barrier_all();
      shmem_global_exit(2);
    }
    edge = (int)number;
    for (int split = 0; split < 3; ++split) measure(split);
  }
  shmem_finalize();
  MPI_Finalize();
  return 0;
}
