/* Performance models: calibrating them, and reading and resetting the stored ones.
 *
 * A runtime learns how long each kernel takes on each model of device, and how fast each link is, and heddle_stop()
 * stores that under its home. What runs with virtual GPUs learn is stored apart. */
#ifndef HEDDLE_MODEL_H
#define HEDDLE_MODEL_H

#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Calibrating ----
 * Both calls wait for all tasks, so any thread but a worker's may make them, and they measure best on an idle runtime.
 * HEDDLE_INVALID if the runtime's models are frozen. */

/** Times small and large copies over each direct link, and replaces what was known of it. heddle_link_describe() then
 *  has the figures. A GPU that is lost, or whose budget is under 512 KiB, is left out. */
HEDDLE_API heddle_status heddle_calibrate_links(heddle_runtime *runtime);

/** How one size fared on one model of device. Later versions may add fields. */
typedef struct heddle_sweep_result {
    size_t size;
    heddle_worker *worker; /**< The one that stood for its model of device. */
    double seconds;        /**< Negative if no task of the kernel was timed there. */
    double deviation;      /**< The samples' median distance from `seconds`, as a share of it. */
    bool is_stable;
} heddle_sweep_result;

typedef struct heddle_sweep_desc {
    heddle_kernel *kernel;
    const size_t *sizes; /**< In any unit: only `submit` interprets them. */
    size_t size_count;
    /** Submits one task of `kernel` and of that size, with `.worker = worker`, and returns what heddle_submit() did.
     *  HEDDLE_NO_WORKER skips this size on this device; any other error ends the sweep, which returns it. */
    heddle_status (*submit)(size_t size, heddle_worker *worker, void *argument);
    void (*report)(const heddle_sweep_result *result, void *argument); /**< May be NULL. */
    void *argument;
    double seconds; /**< Give up on a size and device after this long. Default: 10. */
} heddle_sweep_desc;

HEDDLE_API heddle_status heddle_calibrate_kernel_sized(heddle_runtime *runtime, const heddle_sweep_desc *sweep,
                                                       size_t size, size_t *unstable);

/** Runs each size on each model of device, one task at a time, until its estimate is stable. The calling thread makes
 *  the callbacks. @p unstable, which may be NULL, gets the number of estimates that did not settle, which is no error.
 *  HEDDLE_NO_WORKER if no device could run any size. */
static inline heddle_status heddle_calibrate_kernel(heddle_runtime *runtime, const heddle_sweep_desc *sweep,
                                                    size_t *unstable)
{
    return heddle_calibrate_kernel_sized(runtime, sweep, sizeof *sweep, unstable);
}

/* ---- Stored models ----
 * These calls need no runtime, and are safe while other processes use the home. */

typedef struct heddle_store heddle_store; /**< Stored models, as they were when it was opened. */

/** Chooses among the stored models. */
typedef struct heddle_store_query {
    const char *home;   /**< Default: as in heddle_config. */
    const char *tag;    /**< "" is the untagged models. Default: HEDDLE_TAG, and without that every tag. */
    const char *kernel; /**< Only this kernel, in all its versions, and no links. */
    bool only_links;
    bool only_virtual; /**< Only what was learnt with virtual GPUs. */
} heddle_store_query;

typedef enum heddle_estimate_kind {
    HEDDLE_BY_SHAPE, /**< Of tasks with exactly these shapes; `size` is their arguments' bytes. */
    HEDDLE_BY_BYTES, /**< Of tasks of about `size` bytes, from a kernel with too many shapes to keep apart. */
    HEDDLE_BY_WORK   /**< Of tasks whose `work` is about `size`. */
} heddle_estimate_kind;

/** Later versions may add fields, here and in heddle_stored_link. All text is UTF-8 of at most 255 bytes, in which
 *  control characters and stray bytes are spelt `\xNN`. */
typedef struct heddle_estimate {
    const char *kernel;
    unsigned version;
    const char *tag;
    const char *device; /**< Its product name. */
    bool is_virtual;    /**< From a run with virtual GPUs. */
    heddle_estimate_kind kind;
    const char *shape; /**< "ROWSxCOLUMNS:ELEMENT_SIZE" of each argument; empty unless HEDDLE_BY_SHAPE. */
    double size;
    double seconds;   /**< Negative if a calibration has yet to get a sample. */
    double deviation; /**< The samples' median distance from `seconds`, as a share of it. */
    int samples;      /**< The latest 32 are kept. */
    bool is_stable;
    double updated; /**< When a run last stored it, in seconds since 1970. */
} heddle_estimate;

typedef struct heddle_stored_link {
    const char *from, *to; /**< A GPU's UUID, or the host's processor. */
    const char *tag;
    bool is_virtual;
    double latency;   /**< Seconds; negative until a small copy has been timed and the bandwidth is known. */
    double bandwidth; /**< Bytes per second; negative until three large copies have been timed. */
    int samples;
    double updated;
} heddle_stored_link;

HEDDLE_API heddle_status heddle_store_read_sized(const heddle_store_query *query, size_t size, heddle_store **store);

/** Reads the models that @p query chooses, or all if it is NULL. A missing home is empty, and a file that cannot be
 *  read is a warning. Close the store when done: what the calls below return lives until then. */
static inline heddle_status heddle_store_read(const heddle_store_query *query, heddle_store **store)
{
    return heddle_store_read_sized(query, sizeof *query, store);
}

/** NULL is ignored. */
HEDDLE_API void heddle_store_free(heddle_store *store);

/** The estimates, in order of kernel, version, tag, device, kind and size; NULL past the last. */
HEDDLE_API const heddle_estimate *heddle_store_estimate(const heddle_store *store, size_t index);

/** The links; NULL past the last. */
HEDDLE_API const heddle_stored_link *heddle_store_link(const heddle_store *store, size_t index);

/** Which file could not be read and why, a line each; NULL past the last. */
HEDDLE_API const char *heddle_store_warning(const heddle_store *store, size_t index);

/** Deletes the files of the kernels and links in @p store, so that they are learnt anew. Files that could not be read
 *  are kept. A runtime that is still running will store what it knows. HEDDLE_SYSTEM if a file cannot be deleted. */
HEDDLE_API heddle_status heddle_store_reset(const heddle_store *store);

#ifdef __cplusplus
}
#endif

#endif
