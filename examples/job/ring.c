/* An MPI program that declares its own job: four solvers with a GPU each pass a sum round a ring, and a writer with no
 * GPU prints it. Run it with `heddle launch ./ring`. */
#include <heddle/heddle.h>
#include <heddle/ranks.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

HEDDLE_RANKS("--name solver --ranks 4 --sm 7.0 --memory 1GB --talk ring=10\n"
             "--name writer --talk writer:solver[0]");

static int count_gpus(void)
{
    heddle_runtime *runtime;
    if (heddle_start(NULL, &runtime) != HEDDLE_OK) {
        fprintf(stderr, "ring: %s\n", heddle_error());
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    int count = heddle_worker_count(runtime, HEDDLE_GPU);
    heddle_stop(runtime);
    return count;
}

int main(int argc, char **argv)
{
    const char *group = getenv("HEDDLE_GROUP");
    if (!group) {
        fprintf(stderr, "ring: start it with `heddle launch %s`\n", argv[0]);
        return 2;
    }
    int rank, ranks, sum = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0}); /* Heddle has threads, which make no MPI call. */
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int writer = ranks - 1, solvers = ranks - 1, own = count_gpus();
    if (strcmp(group, "solver") == 0) {
        for (int step = 0; step < solvers; step++) {
            sum += own;
            MPI_Sendrecv_replace(&sum, 1, MPI_INT, (rank + 1) % solvers, 0, (rank + solvers - 1) % solvers, 0,
                                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        if (rank == 0)
            MPI_Send(&sum, 1, MPI_INT, writer, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(&sum, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("%d solvers have %d GPUs, and the writer has %d\n", solvers, sum, own);
    }
    MPI_Finalize();
    return 0;
}
