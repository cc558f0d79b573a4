/* Records a run for HEDDLE_TRACE. Call these only if `runtime->trace` is set. None fails or changes the thread's error
 * message, unless it returns a status: without memory, events are lost and the program is warned. */
#ifndef CORE_TRACE_TRACE_H
#define CORE_TRACE_TRACE_H

#include "core/runtime.h"

struct data;
struct group;
struct request;
struct stream;
struct task;
struct ticket;
struct timing;

/* Sets `runtime->trace`, once the workers are made and before they start. Fails if `path` cannot be written. */
heddle_status trace_open(heddle_runtime *runtime, const char *path);

/* Once, when no task is pending. */
heddle_status trace_write(heddle_runtime *runtime);

/* When no other thread is left. It needs no trace. */
void trace_close(heddle_runtime *runtime);

/* ---- The program's calls, under the order lock ---- */

void trace_kernel(heddle_kernel *kernel);
void trace_part(struct data *part);
void trace_hint(enum operation operation, struct data *data, int gpu);
void trace_release(const struct ticket *ticket); /* Of an acquire, or of a deferred task. */
void trace_group(struct group *group);           /* It was made. */
void trace_group_waited(const struct group *group, double since);

/* Before any other thread knows of the task. */
void trace_submitted(const struct task *task, const struct request *request);

/* With no lock held: a wait that began at `since` is over. Without a ticket it was for all tasks. */
void trace_waited(heddle_runtime *runtime, const struct ticket *ticket, double since);

/* With no lock held: a task that began at `since` has ended in its caller. */
void trace_ran_in_caller(const struct task *task, double since);

/* ---- The work ---- */

/* By the worker: a task starts on a CPU or is issued to a GPU; and the CPU's has ended. */
void trace_started(const struct task *task, heddle_worker *worker);
void trace_ended(heddle_worker *worker);

/* By a GPU's worker: a task or a copy has ended. */
void trace_timed(const struct stream *stream, const struct timing *timing, double charge);

/* By a stager: its copy, begun at `since`, has ended. */
void trace_staged(const struct stream *stream, size_t bytes, double since);

/* Any thread: the task has failed or was cancelled. */
void trace_failed(const struct task *task, heddle_status status);

#endif
