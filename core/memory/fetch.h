/* Gets values to where they are needed. Under the residency lock.
 *
 * Nothing here blocks. A call starts what it can, and names one stamp to wait for before it is called again. */
#ifndef CORE_MEMORY_FETCH_H
#define CORE_MEMORY_FETCH_H

#include "core/memory/transfer.h"

/* Zero if all is in place. */
struct fetch {
    heddle_status status; /* HEDDLE_DEVICE_LOST for a value that is gone, or HEDDLE_NO_MEMORY. */
    stamp awaited;
};

/* Returns whether the host has the piece, or has it on its way. */
bool fetch_piece_to_host(struct fetch *fetch, const struct cover *cover);

/* Readies the host's copy for an access. */
void fetch_to_host(struct fetch *fetch, struct data *data, int mode);

/* Starts the copies into the handle's block, and has the host wait for the lanes from `first_lane` on. */
void fetch_to_gpu(struct fetch *fetch, struct data *data, int mode, struct gpu *gpu, int first_lane);

/* The same for the GPU that lent the memory, and for the program, which will not hear of it later if a copy from
 * another GPU fails. */
void fetch_home(struct fetch *fetch, struct data *data, int mode, int first_lane);

/* Predicted, from the cheapest holder to that memory; 0 if there is none. */
double fetch_seconds(const struct cover *cover, int to);

/* Keeps a fetch's bad status as a cause, in words. No lock is needed. */
cause fetch_record_failure(heddle_runtime *runtime, heddle_status status, bool is_reported);

#endif
