/* Model files on disk: a directory for each kernel and link, shared by any number of processes without locks.
 *
 * A file never changes and its name is never used again, and merging a sample twice is the same as merging it once. A
 * writer merges the files that it finds, publishes the result under a new name, and only then removes those files. So
 * at every moment, whoever races or dies, each sample is in some file. */
#ifndef CORE_MODELS_STORE_H
#define CORE_MODELS_STORE_H

#include "core/models/record.h"

#include <dirent.h>

struct reporter {
    void (*warn)(void *context, const char *message); /* May be NULL. */
    void *context;
};

void report(const struct reporter *reporter, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The absolute directory of real or of virtual devices' models, to be freed. `home` may be NULL for the default.
 * NULL if there is no default either, or no memory. */
char *store_root(const char *home, bool is_virtual);

/* "directory/name", to be freed; NULL without memory. */
char *path_join(const char *directory, const char *name);

/* NULL if the directory cannot be read, which is reported unless it simply does not exist. */
DIR *store_list(const char *directory, const struct reporter *reporter);

/* Merges the directory's files into `record`. */
void store_load(const char *directory, struct record *record, const struct reporter *reporter);

/* 0 if the absolute directory can be written, or made; else an errno. Changes nothing. */
int store_check(const char *root);

/* Replaces the directory's files by their union with `record`, and sets damaged ones aside. 0, or an errno. */
int store_save(const char *directory, struct record *record);

/* Removes the subject's readable files. 0, or an errno. */
int store_clear(const char *directory, const struct subject *subject);

#endif
