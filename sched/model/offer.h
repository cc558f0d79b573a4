/* What a task would add to the end of the program on each device: by being late, and by holding up the tasks behind it
 * in each queue. Times count from now. */
#ifndef SCHED_MODEL_OFFER_H
#define SCHED_MODEL_OFFER_H

#include "model.h"

#define SLOWER_MARGIN 0.3 /* On what a device takes more than the favourite; */
#define GUESS_MARGIN 2    /* and where only a nominal speed says so. */

/* Seconds of the copies that a task needs on one device. */
struct copies {
    double full;    /* Of its inputs. */
    double own;     /* Of those that no other task only reads. */
    double booked;  /* The same, where tasks that read the same data share its copy; */
    double charged; /* and where later ones do too, which will find it there. */
    double count;   /* How many that comes to. */
    double back;    /* Of results that later tasks will want elsewhere. */
    double home;    /* Its share of bringing the rest home in the end. */
};

/* What all offers for one task have in common. */
struct market {
    struct entry *entry;
    const struct estimate *estimate;
    struct copies copies[MOST_DEVICES];
    double loads[MOST_DEVICES][QUEUES];
    double total;  /* Of each device's longest queue. */
    double rivals; /* Pending tasks that commute with it, and so wait while it runs. */
    double ready;  /* When its predecessors end, */
    double due;    /* and when its own end begins to matter. */
};

struct offer {
    struct choice choice;
    double copies; /* In full. */
    double wait;   /* Until the device is free for it. */
    double finish, cost;
};

/* Offers can then be made for the `devices`, which is a set of their numbers. */
void market_open(struct market *market, const struct model *model, struct entry *entry, const struct estimate *estimate,
                 uint64_t devices);
struct offer market_offer(const struct market *market, const struct model *model, int device);

#endif
