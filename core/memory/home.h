/* Data's home is the memory that the program lent for it: the host's, or a GPU's. These take the residency lock. */
#ifndef CORE_MEMORY_HOME_H
#define CORE_MEMORY_HOME_H

#include "core/memory/fetch.h"

/* Readies a handle for being freed. The status counts only once nothing is awaited. */
struct fetch home_retreat(struct data *data);

/* For a home on a GPU: readies the data for the program's stream; and notes that stream's work, which ends `at`. */
struct fetch home_hand_out(struct data *data, int mode);
void home_hand_in(struct data *data, int mode, stamp at);

#endif
