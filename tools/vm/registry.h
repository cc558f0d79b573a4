/* A user's nodes, as folders under $TMPDIR. A node exists for as long as its keeper holds the lock in its folder.
 *
 *     lock                    held by the keeper
 *     hosts.json              the node as a hosts file, once it has booted
 *     key, known_hosts        how ssh gets in
 *     console                 what the guest has printed
 *     folder                  a link to the working directory, which the guest shares
 *     seed/                   shared too: see seed.h
 */
#ifndef TOOLS_VM_REGISTRY_H
#define TOOLS_VM_REGISTRY_H

#include <dirent.h>
#include <heddle/heddle.h>
#include <limits.h>
#include <sys/types.h>

struct path {
    char text[PATH_MAX];
};

struct path node_path(const char *name, const char *file);

/* HEDDLE_INVALID unless it is a plain host name. */
heddle_status node_check_name(const char *name);

/* The keeper's process, 0 if there is no such node, or -1 if it is in another PID namespace. The keeper itself must not
 * ask, which would drop its lock. */
pid_t node_keeper(const char *name);

/* Makes this process the keeper of a new node. HEDDLE_BUSY if the name is taken. */
heddle_status node_claim(const char *name);

/* Deletes the node's folder. */
void node_remove(const char *name);

/* Tells the keeper to end the node, and waits until it has. */
heddle_status node_stop(const char *name);

struct nodes {
    struct dirent **items;
    int count;
};

/* Removes what killed keepers have left, and lists the other nodes by name. */
heddle_status nodes_list(struct nodes *nodes);
void nodes_free(struct nodes *nodes);

#endif
