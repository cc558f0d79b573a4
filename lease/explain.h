/* The messages that say why a request was not met. Each sets the error and returns its status. */
#ifndef LEASE_EXPLAIN_H
#define LEASE_EXPLAIN_H

#include "lease/allotment.h"

heddle_status explain_never(const struct allotment *allotment, const heddle_lease_desc *desc);
heddle_status explain_busy(const struct allotment *allotment, const heddle_lease_desc *desc, card_set suitable);

#endif
