/* The policies that come with Heddle. */
#ifndef SCHED_BUILTIN_H
#define SCHED_BUILTIN_H

#include <heddle/sched.h>

extern const heddle_policy eager_policy, fit_policy, model_policy;

#endif
