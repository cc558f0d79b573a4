/* One task graph across the ranks of an MPI communicator. Link with libheddle-mpi.
 *
 * Every rank makes the same calls in the same order. Each buffer has an owner; a task runs where its output lives, and
 * what it reads is sent there. The result is that of running the tasks one by one in that order.
 *
 * All calls come from the thread that called heddle_mpi_start(), and never from a callback. What goes wrong on one rank
 * alone is not returned there, but by heddle_mpi_wait_all() on all, so that the ranks stay in step. Two things break
 * the graph for good: ranks that make different calls (HEDDLE_INVALID), and a rank without memory for its records
 * (HEDDLE_NO_MEMORY). Once a rank knows of that, every call fails with it; go on to heddle_mpi_stop().
 *
 * Under MPI_THREAD_MULTIPLE a thread moves the data. At any lower level it moves only during these calls, so call
 * heddle_mpi_wait_all() before you wait for a task in any other way, or for another rank in your own MPI calls. */
#ifndef HEDDLE_MPI_H
#define HEDDLE_MPI_H

#include <heddle/heddle.h>

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HEDDLE_MPI_ALL (-1) /**< As a rank: each of them. */

typedef struct heddle_mpi heddle_mpi; /**< One rank's share of the graph. */

typedef struct heddle_mpi_config {
    /** Most bytes that a rank takes for copies of other ranks' data, unless one task needs more. The least of all
     *  ranks counts for all. Default: a quarter of the host's memory, shared among the ranks there. */
    size_t copy_budget;
} heddle_mpi_config;

/** This rank's, since the start. */
typedef struct heddle_mpi_counters {
    uint64_t tasks; /**< Submitted to run here. */
    uint64_t values_sent, bytes_sent;
    uint64_t values_received, bytes_received;
    uint64_t peak_copy_bytes; /**< The most that copies have taken of `copy_budget`. */
} heddle_mpi_counters;

HEDDLE_API heddle_status heddle_mpi_start_sized(heddle_runtime *runtime, MPI_Comm communicator,
                                                const heddle_mpi_config *config, size_t size, heddle_mpi **mpi);
HEDDLE_API heddle_status heddle_mpi_register_sized(heddle_mpi *mpi, int owner, const heddle_view *view, size_t size,
                                                   heddle_data **data);
HEDDLE_API heddle_status heddle_mpi_submit_sized(heddle_mpi *mpi, const heddle_task_desc *desc, size_t size,
                                                 size_t access_size, heddle_task **task);
HEDDLE_API heddle_status heddle_mpi_counters_read_sized(heddle_mpi *mpi, heddle_mpi_counters *counters, size_t size);

/** Joins the ranks' runtimes, on a duplicate of @p communicator. The program has initialised MPI, and keeps it and
 *  @p runtime until heddle_mpi_stop(). @p config may be NULL. If it fails on one rank, it fails on all. */
static inline heddle_status heddle_mpi_start(heddle_runtime *runtime, MPI_Comm communicator,
                                             const heddle_mpi_config *config, heddle_mpi **mpi)
{
    return heddle_mpi_start_sized(runtime, communicator, config, sizeof *config, mpi);
}

/** Unregisters all data, waits and reports as heddle_mpi_wait_all() does, and frees @p mpi whatever the outcome. */
HEDDLE_API heddle_status heddle_mpi_stop(heddle_mpi *mpi);

/** Lends host memory of rank @p owner to the graph. Every rank gives the shape; `ptr` and `stride` count only on the
 *  owner. A NULL `ptr` there makes a temporary, which has no value until a task writes it.
 *  The handle is for the calls of this header alone. All others refuse it as stale, since they know of one rank. */
static inline heddle_status heddle_mpi_register(heddle_mpi *mpi, int owner, const heddle_view *view, heddle_data **data)
{
    return heddle_mpi_register_sized(mpi, owner, view, sizeof *view, data);
}

/** Frees the handle and every rank's copy, without waiting. After the next heddle_mpi_wait_all() the memory is the
 *  owner's again, and holds the last value. */
HEDDLE_API heddle_status heddle_mpi_unregister(heddle_mpi *mpi, heddle_data *data);

/** As heddle_submit(), for a task whose arguments all come from heddle_mpi_register(). It runs on the owner of the
 *  first argument that it writes; or else of its first argument; or else on rank 0. Of @p desc, the other ranks read
 *  only the arguments, and their @p task is set to NULL. HEDDLE_REDUCE, `after` and `never_waits` are HEDDLE_INVALID.
 *  A task that its rank refuses, as with HEDDLE_NO_WORKER, has failed: it gets no handle, its callback is told at once,
 *  and what it would have written has no valid value. */
static inline heddle_status heddle_mpi_submit(heddle_mpi *mpi, const heddle_task_desc *desc, heddle_task **task)
{
    return heddle_mpi_submit_sized(mpi, heddle_unlisted_(desc), sizeof *desc, sizeof(heddle_access), task);
}

/** On @p rank, or on HEDDLE_MPI_ALL, waits for the value that the tasks so far leave in @p data, and copies it to
 *  @p into with @p stride elements between columns (default: its rows). Other ranks ignore those two.
 *  HEDDLE_TASK_FAILED, on the ranks that read, if it has no valid value. */
HEDDLE_API heddle_status heddle_mpi_read(heddle_mpi *mpi, heddle_data *data, int rank, void *into, size_t stride);

/** Waits until no task is pending on any rank, the runtimes' own included. All ranks get the same status and message:
 *  that of the failure since the last report that was submitted first, or HEDDLE_CANCELLED if tasks were only
 *  cancelled. heddle_error_code() is the same on all too. The graph stays usable. */
HEDDLE_API heddle_status heddle_mpi_wait_all(heddle_mpi *mpi);

/** Unlike the other calls, one rank may make this alone, and on any thread. */
static inline heddle_status heddle_mpi_counters_read(heddle_mpi *mpi, heddle_mpi_counters *counters)
{
    return heddle_mpi_counters_read_sized(mpi, counters, sizeof *counters);
}

#ifdef __cplusplus
}
#endif

#endif
