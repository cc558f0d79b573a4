/* What `heddle model` and `heddle calibrate` share: ways to print stored models. */
#ifndef TOOLS_MODEL_MODEL_H
#define TOOLS_MODEL_MODEL_H

#include <heddle/model.h>
#include <jansson.h>

struct short_text {
    char text[112];
};

/* "12.3 us", or "-" if it is negative. */
struct short_text seconds_text(double seconds);

/* Its shapes, or its range of bytes or work. */
struct short_text size_text(const heddle_estimate *estimate);

/* Whether the two are of one kernel, version and tag, and both real or both virtual. False if `b` is NULL. */
bool same_kernel(const heddle_estimate *a, const heddle_estimate *b);

/* "gemm, version 2, tag rack, virtual GPUs", less what is the default. Valid until the next call. */
const char *kernel_title(const heddle_estimate *estimate);

/* A row of a table, under a heading unless it continues from `previous`, which may be NULL. */
void print_estimate(const heddle_estimate *estimate, const heddle_estimate *previous);

json_t *estimate_json(const heddle_estimate *estimate);
json_t *stored_link_json(const heddle_stored_link *link);

/* NULL after complaining. */
heddle_store *open_store(const heddle_store_query *query);
void print_store_warnings(const heddle_store *store);

/* Draws time against size as SVG, a panel for each kernel. False if no estimate has a sample. */
bool plot_store(const heddle_store *store);

#endif
