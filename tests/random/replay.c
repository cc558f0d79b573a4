/* Makes a script's calls on graphs. The conditions are the player's own data, which tasks set to what the script says.
 */
#include "tests/random/play.h"

#include "tests/support/kernels.h"
#include "tests/support/rig.h"

/* A refused call must leave no trace, so after a passing fault the second try makes a graph as good as any. */
#define TWICE(call) ((call) == HEDDLE_OK ? HEDDLE_OK : (call))

static heddle_status set_counter(const struct play *play, size_t index, size_t value, uint64_t salt)
{
    heddle_device device = salt % 4 == 0 && rig->cpus > 0 ? HEDDLE_CPU : HEDDLE_ANY;
    return TWICE(heddle_submit(&(heddle_task_desc){.kernel = play->identity,
                                                   HEDDLE_ARGS({play->counters[index], HEDDLE_WRITE}),
                                                   EFFECTS(.value = (uint32_t)value),
                                                   .device = device},
                               NULL));
}

static heddle_status make_call(const struct play *play, const struct action *action)
{
    heddle_graph *const graphs[] = {play->graphs[action->graphs[0]], play->graphs[action->graphs[1]], NULL};
    if (action->kind == DO_LAUNCH)
        return TWICE(heddle_graph_launch(graphs[0]));
    if (action->kind == DO_CHOOSE && !(graphs[0] && graphs[1]))
        return HEDDLE_INVALID;
    size_t index = action->kind == DO_CHOOSE ? MAX_LEVELS : play->script->graphs[action->graphs[0]].level;
    heddle_status status = set_counter(play, index, action->count, action->salt);
    if (status != HEDDLE_OK)
        return status;
    return action->kind == DO_CHOOSE ? TWICE(heddle_graph_choose(graphs, LENGTH(graphs), play->counters[index]))
                                     : TWICE(heddle_graph_repeat(graphs[0], play->counters[index]));
}

heddle_status do_control(struct answer *answer)
{
    const struct play *play = answer->play;
    /* A failure spoils the counters too, of which the judge knows nothing. */
    for (size_t c = 0; c < LENGTH(play->counters) && play->script->features & (WITH_FAILURES | WITH_CANCELS); c++)
        set_counter(play, c, 0, answer->action->salt >> c);
    return make_call(play, answer->action);
}

heddle_status do_record(struct answer *answer)
{
    struct play *play = answer->play;
    const struct graph *graph = &play->script->graphs[answer->action->graphs[0]];
    heddle_status status = TWICE(heddle_record_begin(play->runtime));
    if (status != HEDDLE_OK)
        return status;
    for (const struct action *call = graph->calls; status == HEDDLE_OK && call < graph->calls + graph->count; call++)
        status =
            call->kind == DO_SUBMIT ? TWICE(do_submit(&(struct answer){play, .action = call})) : make_call(play, call);
    if (status == HEDDLE_OK && graph->is_body)
        status = heddle_submit(&(heddle_task_desc){.kernel = play->add,
                                                   HEDDLE_ARGS({play->counters[graph->level], HEDDLE_READ_WRITE}),
                                                   EFFECTS(.value = UINT32_MAX)},
                               NULL);
    heddle_status ended =
        heddle_record_end(play->runtime, status == HEDDLE_OK ? &play->graphs[answer->action->graphs[0]] : NULL);
    return status == HEDDLE_OK ? ended : status;
}

heddle_status do_set_params(struct answer *answer)
{
    const struct action *action = answer->action, *calls = answer->play->script->graphs[action->graphs[1]].calls;
    heddle_graph **graphs = answer->play->graphs;
    size_t index = action->count;
    for (size_t c = 0; c < action->count; c++) /* These were recorded behind a task that sets their condition. */
        index += calls[c].kind == DO_REPEAT || calls[c].kind == DO_CHOOSE;
    const struct step_params params = play_params(answer->play, &calls[action->count]);
    heddle_status status = TWICE(heddle_graph_set_params(graphs[action->graphs[0]], index, &params, sizeof params));
    graphs[action->graphs[1]] = status == HEDDLE_OK ? graphs[action->graphs[0]] : NULL;
    return status;
}

heddle_status do_destroy(struct answer *answer)
{
    return heddle_graph_destroy(answer->play->graphs[answer->action->graphs[0]]);
}
