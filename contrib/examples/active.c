/* A plain MPI program: each rank sends a column of its matrix to the next, with active-schedule.h.
 */
#include <active-schedule.h>

static double matrix[4][4];
static int rank;

static void fill(void* unused) {
  (void)unused;
  for (int row = 0; row < 4; ++row) matrix[row][0] = rank;
}

static void show(void* column) { printf("rank %d got %g\n", rank, ((double*)column)[3]); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Datatype column;
  MPI_Type_vector(4, 1, 4, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  double received[4];

  active_schedule_t* s = NULL;
  s = active_schedule_append(s, MPI_COMM_WORLD, (rank + 1) % size, ACTIVE_SCHEDULE_SEND, matrix,
                             column, 1, fill, NULL, NULL, NULL);
  s = active_schedule_prepend(s, MPI_COMM_WORLD, (rank + size - 1) % size, ACTIVE_SCHEDULE_RECV,
                              received, MPI_DOUBLE, 4, NULL, NULL, show, received);
  MPI_Type_free(&column);
  active_schedule_execute(s, 1);
  active_schedule_free(s);

  MPI_Finalize();
  return 0;
}
