/* Model files on disk: a directory for each kernel and link, shared by any number of processes without locks. */
#include "core/models/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_SCANS = 16, ABANDONED_SECONDS = 24 * 3600 };

/* A file that was read, or a writer's unfinished one. */
struct file {
    struct file *next;
    enum record_status status;
    bool is_unfinished;
    char path[];
};

void report(const struct reporter *reporter, const char *format, ...)
{
    char message[PATH_MAX + 2 * REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (reporter->warn)
        reporter->warn(reporter->context, message);
}

char *path_join(const char *directory, const char *name)
{
    char *path;
    return directory && name && asprintf(&path, "%s/%s", directory, name) >= 0 ? path : NULL;
}

static char *absolute_home(const char *home)
{
    if (!home) {
        const char *cache = secure_getenv("XDG_CACHE_HOME");
        const char *user = secure_getenv("HOME");
        if (cache && *cache == '/')
            return path_join(cache, "heddle");
        return user && *user ? path_join(user, ".cache/heddle") : NULL;
    }
    char here[PATH_MAX]; /* The program may change directory before it stops. */
    return *home == '/' ? strdup(home) : path_join(getcwd(here, sizeof here), home);
}

char *store_root(const char *home, bool is_virtual)
{
    char *absolute = absolute_home(home);
    char *root = path_join(absolute, is_virtual ? "virtual-models" : "models");
    free(absolute);
    return root;
}

/* ---- Reading ---- */

static enum record_status read_open_file(FILE *stream, struct record *record, char reason[REASON_SIZE])
{
    struct stat about;
    if (fstat(fileno(stream), &about) != 0 || !S_ISREG(about.st_mode) || about.st_size > RECORD_MAX_BYTES) {
        snprintf(reason, REASON_SIZE, "it is not a plain file of at most %d MiB", RECORD_MAX_BYTES >> 20);
        return RECORD_SKIPPED;
    }
    char *text = malloc((size_t)about.st_size + 1);
    size_t length = text ? fread(text, 1, (size_t)about.st_size, stream) : 0;
    enum record_status status = RECORD_SKIPPED;
    if (text && !ferror(stream))
        status = record_parse(record, text, length, reason);
    else
        snprintf(reason, REASON_SIZE, "%s", strerror(errno));
    free(text);
    return status;
}

/* False if the file has gone, which means that its samples are in a newer one. */
static bool read_file(struct file *file, struct record *record, const struct reporter *reporter)
{
    char reason[REASON_SIZE];
    int descriptor = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC); /* A FIFO must not hold us up. */
    FILE *stream = descriptor >= 0 ? fdopen(descriptor, "r") : NULL;
    if (stream)
        file->status = read_open_file(stream, record, reason);
    else
        snprintf(reason, sizeof reason, "%s", strerror(errno));
    bool has_gone = file->status == RECORD_SKIPPED && access(file->path, F_OK) != 0 && errno != EACCES;
    if (stream)
        fclose(stream);
    else if (descriptor >= 0)
        close(descriptor);
    if (file->status != RECORD_OK && !has_gone)
        report(reporter, "model file %s is %s (%s); it is ignored and kept, and can be deleted", file->path,
               file->status == RECORD_DAMAGED ? "damaged" : "unreadable", reason);
    return !has_gone;
}

static bool ends_with(const char *name, const char *suffix)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, suffix) == 0;
}

/* NULL if it is on the list already, or without memory. */
static struct file *add_file(struct file **files, const char *directory, const char *name)
{
    size_t prefix = strlen(directory) + 1;
    for (const struct file *file = *files; file; file = file->next)
        if (strcmp(file->path + prefix, name) == 0)
            return NULL;
    size_t size = prefix + strlen(name) + 1;
    struct file *file = malloc(sizeof *file + size);
    if (!file)
        return NULL;
    *file = (struct file){.next = *files, .status = RECORD_SKIPPED, .is_unfinished = ends_with(name, ".unfinished")};
    snprintf(file->path, size, "%s/%s", directory, name);
    return *files = file;
}

DIR *store_list(const char *directory, const struct reporter *reporter)
{
    DIR *listing = opendir(directory);
    if (!listing && errno != ENOENT && errno != ENOTDIR)
        report(reporter, "cannot read the models in %s (%s); check its permissions", directory, strerror(errno));
    return listing;
}

static struct file *read_directory(const char *directory, struct record *record, const struct reporter *reporter)
{
    struct file *files = NULL;
    bool is_complete = false;
    for (int scan = 0; scan < MOST_SCANS && !is_complete; scan++) {
        DIR *listing = store_list(directory, reporter);
        if (!listing)
            break;
        is_complete = true;
        for (const struct dirent *entry; (entry = readdir(listing));) {
            if (!ends_with(entry->d_name, ".json") && !ends_with(entry->d_name, ".unfinished"))
                continue;
            struct file *file = add_file(&files, directory, entry->d_name);
            if (file && !file->is_unfinished)
                is_complete &= read_file(file, record, reporter);
        }
        closedir(listing);
    }
    return files;
}

static void free_files(struct file *files)
{
    for (struct file *next; files; files = next) {
        next = files->next;
        free(files);
    }
}

void store_load(const char *directory, struct record *record, const struct reporter *reporter)
{
    free_files(read_directory(directory, record, reporter));
}

/* ---- Writing ---- */

int store_check(const char *root)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/", root) >= PATH_MAX)
        return ENAMETOOLONG;
    while (faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) != 0) {
        if (errno != ENOENT || strcmp(path, "/") == 0)
            return errno;
        *strrchr(path, '/') = '\0';
        strrchr(path, '/')[1] = '\0';
    }
    return 0;
}

static void make_directories(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777); /* Creating the file tells whether this worked. */
        *slash = '/';
    }
}

static int publish(const char *directory, const char *text)
{
    uint64_t name[2];
    char unfinished[PATH_MAX], finished[PATH_MAX];
    if (getrandom(name, sizeof name, 0) < 0)
        return errno;
    snprintf(finished, sizeof finished, "%s/%016" PRIx64 "%016" PRIx64 ".json", directory, name[0], name[1]);
    if (snprintf(unfinished, sizeof unfinished, "%s.unfinished", finished) >= PATH_MAX)
        return ENAMETOOLONG;
    FILE *stream = fopen(unfinished, "wxe");
    if (!stream && errno == ENOENT) {
        make_directories(unfinished);
        stream = fopen(unfinished, "wxe");
    }
    if (!stream)
        return errno;
    bool is_written = fprintf(stream, "%s\n", text) > 0;
    if (fclose(stream) == 0 && is_written && rename(unfinished, finished) == 0)
        return 0;
    int error = errno;
    unlink(unfinished);
    return error;
}

/* Failures do no harm: another process was quicker, or the file is merged again next time. */
static void retire(const struct file *file)
{
    struct stat about;
    char aside[PATH_MAX];
    bool is_abandoned =
        file->is_unfinished && stat(file->path, &about) == 0 && about.st_mtime < time(NULL) - ABANDONED_SECONDS;
    if (file->status == RECORD_OK || is_abandoned)
        unlink(file->path);
    else if (file->status == RECORD_DAMAGED &&
             snprintf(aside, sizeof aside, "%s.%" PRId64 ".damaged", file->path, wall_clock()) < PATH_MAX)
        (void)rename(file->path, aside);
}

int store_save(const char *directory, struct record *record)
{
    record_tidy(record);
    struct file *files = read_directory(directory, record, &(struct reporter){0});
    char *text = record_format(record);
    int error = text ? publish(directory, text) : ENOMEM;
    for (const struct file *file = files; file && !error; file = file->next)
        retire(file);
    free(text);
    free_files(files);
    return error;
}

int store_clear(const char *directory, const struct subject *subject)
{
    struct record record = {.has_subject = true, .subject = *subject};
    struct file *files = read_directory(directory, &record, &(struct reporter){0});
    record_free(&record);
    int error = 0;
    for (const struct file *file = files; file; file = file->next)
        if (file->status == RECORD_OK && unlink(file->path) != 0 && errno != ENOENT)
            error = errno;
    free_files(files);
    rmdir(directory); /* Only if nothing is left in it. */
    return error;
}
