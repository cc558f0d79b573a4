/* A recording as the JSON that doc/tracing.md describes. */
#ifndef CORE_TRACE_FORMAT_H
#define CORE_TRACE_FORMAT_H

#include "base/text.h"
#include "recording/recording.h"

void format_recording(struct output *output, const struct recording *recording);

/* The list that Perfetto reads. Returns false if there was no memory for its arrows. */
bool format_events(struct output *output, const struct recording *recording);

#endif
