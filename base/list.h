/* Intrusive doubly linked lists. A zeroed list is empty. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include <stddef.h>

struct list_node {
    struct list_node *next, *previous;
};

struct list {
    struct list_node *first, *last;
};

static inline void *container_or_null(void *member, size_t offset)
{
    return member ? (char *)member - offset : NULL;
}

#define CONTAINER(pointer, type, member) ((type *)container_or_null(pointer, offsetof(type, member)))

/* The body may remove the current item. NOLINTBEGIN(bugprone-macro-parentheses): `type` declares variables. */
#define LIST_EACH(type, item, list, member)                                                                            \
    for (type *item = CONTAINER((list)->first, type, member), *item##_next = NULL;                                     \
         item && (item##_next = CONTAINER(item->member.next, type, member), 1); item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* At the front if `previous` is NULL. */
static inline void list_insert_after(struct list *list, struct list_node *previous, struct list_node *node)
{
    node->previous = previous;
    node->next = previous ? previous->next : list->first;
    *(previous ? &previous->next : &list->first) = node;
    *(node->next ? &node->next->previous : &list->last) = node;
}

static inline void list_append(struct list *list, struct list_node *node)
{
    list_insert_after(list, list->last, node);
}

static inline void list_remove(struct list *list, struct list_node *node)
{
    *(node->previous ? &node->previous->next : &list->first) = node->next;
    *(node->next ? &node->next->previous : &list->last) = node->previous;
}

#endif
