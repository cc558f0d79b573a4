/* The forms of a report. Those that return a bool fail only without memory. */
#ifndef TOOLS_REPORT_OUTPUTS_H
#define TOOLS_REPORT_OUTPUTS_H

#include "base/text.h"
#include "tools/report/analysis.h"

void report_text(FILE *stream, const struct analysis *analysis);
int report_json(const struct analysis *analysis); /* To standard output. Returns the exit status. */
void report_dot(FILE *stream, const struct analysis *analysis);
bool report_html(struct output *output, const struct analysis *analysis);

struct label {
    char text[200];
};

/* A name that is safe on a terminal; a long one is cut. */
struct label label_name(const char *name);

/* "1.25 ms". */
struct label label_seconds(double seconds);

#endif
