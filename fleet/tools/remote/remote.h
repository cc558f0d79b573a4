/* How `heddle` reaches its copy on another host. */
#ifndef FLEET_TOOLS_REMOTE_REMOTE_H
#define FLEET_TOOLS_REMOTE_REMOTE_H

#include "base/array.h"

#include <heddle/discover.h>

/* A command line that owns its words. Zeroed is empty; otherwise `items` ends with NULL. */
struct words {
    char **items;
    int count, room;
};

void add_word(struct words *words, const char *format, ...) __attribute__((format(printf, 2, 3)));
void add_words(struct words *words, char *const *more);
void words_free(struct words *words);

#define ADD_WORDS(words, ...) add_words(words, (char *const[]){__VA_ARGS__, NULL})

/* Whether the allocation's GPUs were asked for by the job or by the task, and not by the node. */
bool are_gpus_for_tasks(void);

/* Adds srun and its options, for a step on nodes where the allocation has `gpus` each. Heddle divides a node's cores
 * and GPUs itself, so each step gets all that the allocation has there. It changes the environment. */
void add_srun(struct words *words, size_t gpus);

/* Goes between srun's last option and its command, once the standard input is what srun will get. */
void end_srun_options(struct words *words);

/* Replaces the process, or complains and returns the exit status. */
int exec_words(const struct words *words);

/* Adds the words that run `heddle launch` on any host: from this program's path if it is there, or else from PATH. */
void add_heddle(struct words *words);

/* Whether commands for the host run right here. */
bool is_here(const heddle_host *host);

/* How ssh is to reach the host, as lines of its configuration. */
struct words ssh_settings(const heddle_host *host);

/* A path at which this process's children, and what it becomes, can read the text; NULL if there is none. */
char *path_with(const char *text);

#endif
