/* The table of thin operations that the core drives a kind of GPU through.
 *
 * Any thread may call any operation, also at the same time as others on the same device or stream, and finds its own
 * current context unchanged afterwards. Nothing blocks unless it says so. */
#ifndef DRIVERS_DRIVER_H
#define DRIVERS_DRIVER_H

#include <heddle/heddle.h>

/* Each driver converts these to types of its own. */
struct driver_platform;
struct driver_device;
struct driver_stream;
struct driver_event;

enum driver_status {
    DRIVER_OK,
    DRIVER_PENDING,   /* From query() alone. */
    DRIVER_NO_MEMORY, /* From what allocates or pins alone; the device is still good. */
    DRIVER_FAILED     /* last_error() says why. On a stream or an event, the core then gives the device up. */
};

/* What is known of a card without opening it. */
struct card {
    char model[128];
    char uuid[48];
    char pci_bus_id[20]; /* Empty if it has none. */
    int sm;              /* Ten times the version. */
    size_t memory;
    double speed;          /* Nominal, relative to one CPU core. */
    double host_bandwidth; /* Nominal, in bytes per second. */
    double peer_bandwidth; /* Likewise; 0 if copies to other cards go through the host. */
    double latency;        /* Nominal, of one copy, in seconds. */
};

/* One end of a copy: `device` is NULL for pinned host memory. */
struct copy_end {
    struct driver_device *device;
    void *address;
    size_t pitch;    /* Bytes from one column to the next. */
    bool is_foreign; /* The device memory is the program's, and not from allocate(). */
    size_t plane_pitch;
};

enum whose { HOSTS_MEMORY, OWN_MEMORY, OTHER_CARDS_MEMORY };

/* In each plane, `columns` runs of `width` bytes each; neither is 0. */
struct copy {
    struct copy_end from, to;
    size_t width, columns;
    size_t further_planes; /* After the first. */
};

static inline size_t copy_bytes(const struct copy *copy)
{
    return copy->width * copy->columns * (copy->further_planes + 1);
}

/* Gives it as few dimensions as both ends allow. */
static inline void copy_flatten(struct copy *copy)
{
    if (copy->columns == 1 || (copy->from.pitch == copy->width && copy->to.pitch == copy->width)) {
        copy->width *= copy->columns;
        copy->columns = copy->further_planes + 1;
        copy->from.pitch = copy->further_planes ? copy->from.plane_pitch : copy->width;
        copy->to.pitch = copy->further_planes ? copy->to.plane_pitch : copy->width;
        copy->further_planes = 0;
    } else if (copy->from.plane_pitch == copy->from.pitch * copy->columns &&
               copy->to.plane_pitch == copy->to.pitch * copy->columns) {
        copy->columns *= copy->further_planes + 1;
        copy->further_planes = 0;
    }
    if (copy->further_planes == 0 && copy->from.pitch == copy->width && copy->to.pitch == copy->width) {
        copy->from.pitch = copy->to.pitch = copy->width *= copy->columns;
        copy->columns = 1;
    }
}

/* One of its planes. */
static inline struct copy copy_plane(const struct copy *copy, size_t plane)
{
    struct copy flat = *copy;
    flat.from.address = (char *)copy->from.address + plane * copy->from.plane_pitch;
    flat.to.address = (char *)copy->to.address + plane * copy->to.plane_pitch;
    flat.further_planes = 0;
    return flat;
}

/* One launch of a CUfunction. */
struct function_launch {
    void *function;
    unsigned grid[3], block[3], shared_bytes;
    void **arguments;
};

struct driver_graph;

/* A graph that loops ends after this long, so that the host can look for a cancellation. */
enum { LOOP_NANOSECONDS = 50 * 1000 * 1000 };

/* Graphs of stream work. But for destroy(), only from threads that adopted the device, one at a time. */
struct driver_graphs {
    /* From begin() to end(), work on the stream and on those that wait for it is captured, not run. A refusal of
     * either harms nothing. */
    bool (*begin)(struct driver_device *device, struct driver_stream *stream);
    /* Updates, replaces or makes `*graph`, whose launches so far go on; with a NULL `graph`, drops the work. With a
     * `condition`, the graph repeats the work until that leaves the device's int at 0, notes a failure, or has had its
     * time. */
    bool (*end)(struct driver_device *device, struct driver_stream *stream, const int *condition,
                struct driver_graph **graph);
    enum driver_status (*launch)(struct driver_device *device, struct driver_stream *stream, struct driver_graph *graph,
                                 void *tag);
    /* Within a call() that a graph makes: what the graph was launched with. NULL in a driver that has no call(). */
    void *(*tag)(struct driver_device *device);
    void (*destroy)(struct driver_device *device, struct driver_graph *graph);

    /* Stream work: if the device's `*code` is not 0 and no failure is noted yet, notes it with `call`. NULL in a
     * driver that has call(). */
    bool (*note_failure)(struct driver_device *device, struct driver_stream *stream, const int *code, int call);
    /* Stream work: moves the noted code and call, or zeros, to pinned memory. */
    enum driver_status (*take_failure)(struct driver_device *device, struct driver_stream *stream, int verdict[2]);
};

struct driver {
    const char *name;
    bool is_virtual;          /* For telling people, keeping its models apart, and leaving pinned pages untouched. */
    bool takes_cpu_functions; /* Its devices run a kernel's CPU function, and not its CUDA function. */
    bool moves_bytes;         /* Its memory has contents. */
    bool needs_headroom;      /* Contexts and libraries take some of a device's free memory later. */
    bool rewards_polling;     /* Its devices use no core of the host's, so a launcher may spin on a spare one. */

    /* Finds the cards. An error fails heddle_start(), and is for a bad `machine` file or lack of memory. Having no
     * cards is no error: `absence` then says why if something is broken, and is empty if there simply is no GPU or
     * driver. */
    heddle_status (*open)(const char *machine, struct driver_platform **platform, int *card_count, char absence[256]);
    void (*close)(struct driver_platform *platform);
    void (*describe)(struct driver_platform *platform, int card, struct card *description);

    /* Opens logical device number `part` of a card: 0 is on its primary context, and others get one of their own.
     * On failure `reason` names the cause and the way out. */
    enum driver_status (*device_open)(struct driver_platform *platform, int card, int part,
                                      struct driver_device **device, size_t *free_memory, char reason[256]);
    /* After its streams, events and memory were destroyed. Those calls must release host resources on a failed device.
     */
    void (*device_close)(struct driver_device *device);
    /* Lets `device` copy directly from `peer` where the hardware allows. Copies between them are accepted either way.
     */
    bool (*connect)(struct driver_device *device, struct driver_device *peer);
    /* Undoes that, if it was done, while both are open. Access that the program or another device needs stays. NULL in
     * a virtual driver. */
    void (*disconnect)(struct driver_device *device, struct driver_device *peer);
    /* Makes the device current on the calling thread for good: the thread is one of the core's, and serves it. */
    enum driver_status (*adopt_thread)(struct driver_device *device);
    /* DRIVER_FAILED once the device has faulted, and already by the time that work which waited for it can have ended.
     */
    enum driver_status (*health)(struct driver_device *device);
    /* Blocks until none of the work enqueued so far can touch memory any more: it has ended, or died with the device.
     */
    void (*drain)(struct driver_device *device);
    /* Why the device's first DRIVER_FAILED came about. */
    void (*last_error)(struct driver_device *device, char reason[256]);

    /* Device memory, aligned to 256 bytes. Both may block. The core frees only what no enqueued work uses. */
    enum driver_status (*allocate)(struct driver_device *device, size_t bytes, void **address);
    void (*free)(struct driver_device *device, void *address, size_t bytes);

    /* Whose memory a byte is; and a number that no other stream ever has, or 0 for a stream of the program's that
     * cannot be ordered with the device's: one of another context, or under capture. Both are NULL in a virtual driver.
     */
    enum whose (*locate)(struct driver_device *device, const void *address);
    uint64_t (*identify)(struct driver_device *device, struct driver_stream *stream);

    /* Pins host memory for all devices; on a device that can pin none, it succeeds and does nothing. is_pinned() tells
     * whether one pinned range, the program's too, covers it all. */
    enum driver_status (*pin)(struct driver_device *device, void *address, size_t bytes);
    void (*unpin)(struct driver_device *device, void *address);
    bool (*is_pinned)(struct driver_device *device, const void *address, size_t bytes);
    /* Host memory that is pinned from the start, which every device can give. Both are NULL in a virtual driver. */
    enum driver_status (*allocate_pinned)(struct driver_device *device, size_t bytes, void **address);
    void (*free_pinned)(struct driver_device *device, void *address);

    enum driver_status (*stream_create)(struct driver_device *device, struct driver_stream **stream);
    void (*stream_destroy)(struct driver_device *device, struct driver_stream *stream);
    enum driver_status (*event_create)(struct driver_device *device, bool timed, struct driver_event **event);
    void (*event_destroy)(struct driver_device *device, struct driver_event *event);

    enum driver_status (*record)(struct driver_device *device, struct driver_stream *stream,
                                 struct driver_event *event);
    /* Holds the stream until the event's latest record as of this call. The event may be another device's; if that
     * device faults, the stream goes on or fails, and never hangs. */
    enum driver_status (*wait)(struct driver_device *device, struct driver_stream *stream, struct driver_event *event);
    enum driver_status (*query)(struct driver_device *device, struct driver_event *event);
    /* Blocks until the event has happened, or the device has faulted. */
    enum driver_status (*synchronize)(struct driver_device *device, struct driver_event *event);
    /* Seconds between two timed events that have happened. */
    enum driver_status (*elapsed)(struct driver_device *device, struct driver_event *from, struct driver_event *to,
                                  double *seconds);

    /* At least one end is on `device`; between two devices, the destination is. */
    enum driver_status (*copy)(struct driver_device *device, struct driver_stream *stream, const struct copy *copy);
    /* Calls `run(argument)`, which enqueues a task's work, and stores its result in `*code` unless that is 0. Only from
     * a thread that adopted the device, whose context it makes sure of before and after. */
    enum driver_status (*launch)(struct driver_device *device, struct driver_stream *stream, int (*run)(void *argument),
                                 void *argument, int *code);
    /* Stream work: calls `run` with a copy of the argument's bytes, on the device's thread. A result other than 0 is
     * stored in `*code` unless that has one; or if `code` is NULL, noted as by note_failure(). NULL on a real GPU. */
    enum driver_status (*call)(struct driver_device *device, struct driver_stream *stream, int (*run)(void *argument),
                               const void *argument, size_t bytes, int *code, int call);
    /* From within `run`; NULL in a virtual driver. Returns 0, or CUDA's code with the thread's message set. */
    int (*launch_function)(struct driver_device *device, struct driver_stream *stream,
                           const struct function_launch *launch);

    const struct driver_graphs *graphs; /* May be NULL. */
};

extern const struct driver cuda_driver; /* In a build without CUDA's headers, it finds no cards. */
extern const struct driver sim_driver;

#endif
