/* Times each pass, counts what the entrant gives MPI to send, and checks the factor. */
#include "bench/mpi/harness.h"

#include "bench/figures.h"
#include "examples/common/blas.h"
#include "examples/common/program.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_uint_least64_t bytes_sent, messages_sent;

/* MPI lets a program stand in for its calls, so both entrants are counted alike, protocol included. */
static void count_send(int count, MPI_Datatype type)
{
    MPI_Count size;
    MPI_Type_size_x(type, &size);
    bytes_sent += (uint64_t)(count * size);
    messages_sent++;
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    count_send(count, datatype);
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Issend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    count_send(count, datatype);
    return PMPI_Issend(buf, count, datatype, dest, tag, comm, request);
}

static void run_pass(const struct cyclic *a, bool is_reported)
{
    cyclic_fill(a, NULL);
    double *probe = cyclic_probe(a);
    bytes_sent = messages_sent = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    entrant_factor(a);
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = now() - start;

    uint64_t sent[] = {bytes_sent, messages_sent};
    MPI_Allreduce(MPI_IN_PLACE, sent, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    double residual = cyclic_residual(a, probe);
    free(probe);
    if (!(residual <= 1e-12))
        fail("the factor is wrong: its residual is %g", residual);
    if (a->rank != 0 || !is_reported)
        return;
    report_figure("ms", seconds * 1e3);
    report_figure("MB", (double)sent[0] / 1e6);
    report_figure("messages", (double)sent[1]);
}

int main(int argc, char **argv)
{
    size_t size = 4096, tile = 256, cpus = 1, passes = 3;
    const struct program_option options[] = {
        {"size", &size, NULL}, {"tile", &tile, NULL}, {"cpus", &cpus, NULL}, {"passes", &passes, NULL}, {0}};
    parse_options(argc, argv, "[--size N] [--tile N] [--cpus N] [--passes N]", options, NULL);
    int thread_level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &thread_level);
    if (thread_level != MPI_THREAD_MULTIPLE)
        fail("this MPI lacks MPI_THREAD_MULTIPLE, which the checks need beside an entrant's own thread");
    use_serial_blas();
    struct cyclic a = cyclic_create(size, tile);
    entrant_start(cpus);
    for (size_t pass = 0; pass <= passes; pass++)
        run_pass(&a, pass > 0); /* The first opens connections, and warms up the rest. */
    entrant_stop();
    cyclic_destroy(&a);
    return MPI_Finalize();
}
