/* Runs a script one action at a time on plain memory, and compares that with what Heddle answered. */
#include "tests/random/play.h"

#include "tests/support/rig.h"

#include <stdarg.h>
#include <stdlib.h>

/* What is known of an element. As bits, they also tell what occurs in an area. */
enum state {
    VALID = 0,
    DOUBTFUL = 1, /* Heddle may count it as invalid; if it does not, the value is known. */
    SPOILED = 2,  /* Invalid by a commuting task's fault, which that task's siblings need not notice. */
    INVALID = 4,
    UNWRITTEN = 8
};

/* Sets of statuses. */
enum { MAY_SUCCEED = 1 << HEDDLE_OK, MAY_FAIL = 1 << HEDDLE_TASK_FAILED, MAY_BE_CANCELLED = 1 << HEDDLE_CANCELLED };

struct mirror {
    uint32_t *memory, *states;
    struct area seen; /* What readers see of a buffer whose length varies. */
};

struct court {
    const struct play *play;
    const struct script *script;
    bool faults;
    size_t now;                       /* The action being judged. */
    struct mirror *mirrors;           /* One for each buffer. */
    unsigned *endings;                /* For each action, how its task may have ended. */
    unsigned reports[MAX_GROUPS + 1]; /* What heddle_wait_all() may return, and the wait for each group. */
    const char *objection;            /* The first. */
    bool is_blind;                    /* Some data counts as written, with a value that nobody knows. */
};

static const char *const kind_names[ACTION_KINDS] = {
    "register",   "part",      "tile",   "unregister", "acquire",    "hand-off", "discard",  "prefetch",
    "evict",      "trim",      "submit", "cancel",     "cancel all", "wait",     "wait all", "cancel group",
    "wait group", "end group", "record", "set params", "launch",     "repeat",   "choose",   "destroy"};

__attribute__((format(printf, 2, 3))) static void object(struct court *court, const char *format, ...)
{
    static char text[640];
    char detail[300];
    if (court->objection)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    snprintf(text, sizeof text, "action %zu (%s): %s; its last error: \"%s\"", court->now,
             kind_names[court->script->actions[court->now].kind], detail, court->play->answers[court->now].message);
    court->objection = text;
}

static void expect_among(struct court *court, heddle_status status, unsigned allowed)
{
    if ((allowed & 1U << status) || (court->faults && status != HEDDLE_OK))
        return;
    object(court, "got %s, expected %s%s", heddle_status_name(status),
           heddle_status_name((heddle_status)__builtin_ctz(allowed)), allowed & (allowed - 1) ? " or another" : "");
}

/* ---- The mirror ---- */

/* An overwrite gives a buffer its full length again. */
static struct words values(const struct court *court, size_t handle, unsigned mode)
{
    const struct handle *of = &court->script->handles[handle];
    const struct buffer *buffer = &court->script->buffers[of->buffer];
    struct mirror *mirror = &court->mirrors[of->buffer];
    if (!buffer->varies || !(mode & HEDDLE_READ))
        mirror->seen = of->area;
    return area_words(buffer, mirror->seen, mirror->memory, buffer->words);
}

static struct words states(const struct court *court, size_t handle)
{
    const struct handle *of = &court->script->handles[handle];
    return handle_cells(court->script, of, court->mirrors[of->buffer].states);
}

static unsigned states_in(const struct court *court, size_t handle)
{
    const struct words cells = states(court, handle);
    unsigned found = VALID;
    foreach(i, j, cells, ONLY_LANE) found |= WORD(cells, i, j);
    return found;
}

static void set_states(struct court *court, size_t handle, enum state state)
{
    basic_apply(&(struct basic){FILL, state, states(court, handle), {0}}, ONLY_LANE);
}

static void worsen_states(struct court *court, size_t handle, enum state state)
{
    const struct words cells = states(court, handle);
    foreach(i, j, cells, ONLY_LANE) if (WORD(cells, i, j) < state) WORD(cells, i, j) = state;
}

/* What a read of elements in these states may be told, where `refusal` is its way to fail. */
static unsigned read_endings(unsigned found, unsigned refusal)
{
    if (found & (SPOILED | INVALID | UNWRITTEN))
        return refusal;
    return found & DOUBTFUL ? refusal | MAY_SUCCEED : MAY_SUCCEED;
}

/* Whether the call began. A read of what nothing wrote must be refused, unless a write was lost to a fault. */
static bool was_accepted(struct court *court, const struct answer *answer, unsigned found)
{
    expect_among(court, answer->call, (found & UNWRITTEN) && !court->faults ? 1U << HEDDLE_INVALID : MAY_SUCCEED);
    return answer->call == HEDDLE_OK;
}

/* ---- Tasks ---- */

static bool shares_a_sum(const struct script *script, const struct task *task, const struct task *other)
{
    for (size_t a = 0; a < task->arg_count; a++)
        for (size_t b = 0; b < other->arg_count; b++)
            if (accumulates(task->modes[a]) && task->modes[a] == other->modes[b] &&
                overlap(&script->handles[task->handles[a]], &script->handles[other->handles[b]]))
                return true;
    return false;
}

static bool known_ending(const struct answer *answer, heddle_status *status)
{
    *status = answer->action->task.has_handle ? answer->waited : answer->ending;
    return answer->action->task.has_handle || answer->has_ended;
}

/* What later actions do to the task: they can cancel it, or be a sibling that runs first and fails. */
static unsigned hindsight(const struct court *court, const struct task *task)
{
    unsigned found = VALID;
    if (!(court->script->features & (WITH_FAILURES | WITH_CANCELS)))
        return found;
    size_t group = court->script->actions[court->now].group;
    for (size_t a = court->now + 1; court->script->actions[a].kind != DO_WAIT_ALL; a++) {
        const struct answer *later = &court->play->answers[a];
        const struct action *action = later->action;
        heddle_status status;
        if (action->group == group && (action->kind == DO_WAIT_GROUP || action->kind == DO_END_GROUP))
            group = 0;
        if (later->call != HEDDLE_OK)
            continue;
        if (action->kind == DO_CANCEL_GROUP && action->group == group)
            found |= DOUBTFUL;
        if (action->kind == DO_CANCEL && action->target == court->now)
            found |= INVALID;
        if (action->kind == DO_CANCEL_ALL || (shares_a_sum(court->script, task, &action->task) &&
                                              (!known_ending(later, &status) || status != HEDDLE_OK)))
            found |= DOUBTFUL;
    }
    return found;
}

static unsigned input_states(const struct court *court, const struct task *task)
{
    unsigned found = VALID, lost_writes = court->faults ? UNWRITTEN : VALID;
    for (size_t a = 0; a < task->arg_count; a++) {
        unsigned own = task->modes[a] == HEDDLE_WRITE ? VALID : states_in(court, task->handles[a]);
        unsigned unnoticed = task->modes[a] == HEDDLE_REDUCE    ? SPOILED | INVALID | lost_writes
                             : task->modes[a] == HEDDLE_COMMUTE ? SPOILED
                                                                : VALID;
        found |= own & unnoticed ? (own & ~unnoticed) | DOUBTFUL : own;
    }
    for (size_t a = 0; a < task->after_count; a++) {
        unsigned endings = court->endings[task->after[a]];
        if (endings & ~MAY_SUCCEED)
            found |= endings & MAY_SUCCEED ? DOUBTFUL : INVALID;
    }
    return found;
}

/* Of all the arguments that name the same handle. */
static unsigned all_modes(const struct task *task, size_t arg)
{
    unsigned modes = 0;
    for (size_t a = 0; a < task->arg_count; a++)
        modes |= task->handles[a] == task->handles[arg] ? task->modes[a] : 0;
    return modes;
}

static void compute(struct court *court, const struct action *action)
{
    static uint32_t scratch[MAX_SCRATCH / sizeof(uint32_t)];
    const struct task *task = &action->task;
    struct words args[STEP_MAX_ARGS] = {0};
    for (size_t a = 0; a < task->arg_count; a++)
        args[a] = values(court, task->handles[a], all_modes(task, a));
    step_run(action, args, scratch, false);
    if (has_family(task))
        family_run_in_place(court->script, action, args);
    if (task->kernel != SIZING)
        return;
    size_t buffer = court->script->handles[task->handles[task->sized]].buffer;
    size_t *length = area_length(&court->script->buffers[buffer], &court->mirrors[buffer].seen);
    *length = *length * task->length_share / 100;
}

static enum state state_after(unsigned endings)
{
    return endings == MAY_SUCCEED ? VALID : endings & MAY_SUCCEED ? DOUBTFUL : INVALID;
}

static void run_task(struct court *court, const struct action *action, unsigned endings)
{
    const struct task *task = &action->task;
    enum state result = state_after(endings);
    compute(court, action);
    for (size_t a = 0; a < task->arg_count; a++) {
        size_t handle = task->handles[a];
        if (accumulates(task->modes[a])) {
            if (states_in(court, handle) != VALID)
                worsen_states(court, handle, DOUBTFUL);
            worsen_states(court, handle, result == INVALID && task->modes[a] == HEDDLE_COMMUTE ? SPOILED : result);
        } else if (task->modes[a] & HEDDLE_WRITE) {
            set_states(court, handle, result);
        }
    }
}

/* An optional task that was cancelled spoils only what it would have overwritten unread. */
static void skip_task(struct court *court, const struct task *task)
{
    for (size_t a = 0; a < task->arg_count; a++) {
        unsigned modes = all_modes(task, a);
        if (modes == HEDDLE_WRITE)
            set_states(court, task->handles[a], INVALID);
        else if (modes == HEDDLE_REDUCE && states_in(court, task->handles[a]) != VALID)
            worsen_states(court, task->handles[a], DOUBTFUL); /* The partials are added to all of it or none. */
    }
}

/* A failure outranks a cancellation, which outranks success. */
static unsigned merge_reports(unsigned a, unsigned b)
{
    unsigned merged = ((a | b) & MAY_FAIL) | (a & b & MAY_SUCCEED);
    if (a != MAY_FAIL && b != MAY_FAIL)
        merged |= (a | b) & MAY_BE_CANCELLED;
    return merged;
}

static void add_to_report(struct court *court, size_t group, unsigned endings)
{
    court->reports[group] = merge_reports(court->reports[group], endings);
}

static unsigned possible_endings(const struct court *court, const struct task *task, unsigned found, bool fails)
{
    unsigned endings =
        read_endings(found | hindsight(court, task) | (court->faults ? DOUBTFUL : VALID), MAY_BE_CANCELLED);
    return fails && (endings & MAY_SUCCEED) ? endings ^ (MAY_SUCCEED | MAY_FAIL) : endings;
}

static void judge_submit(struct court *court, const struct answer *answer)
{
    const struct task *task = &answer->action->task;
    unsigned found = input_states(court, task);
    if (!was_accepted(court, answer, found))
        return;
    unsigned endings = possible_endings(court, task, found, task->code);
    heddle_status status;
    if (known_ending(answer, &status)) {
        expect_among(court, status, endings);
        endings = 1U << status;
    }
    if (task->has_callback && answer->ending != status)
        object(court, "the callback was told %s, the handle %s", heddle_status_name(answer->ending),
               heddle_status_name(status));
    court->endings[court->now] = endings;
    add_to_report(court, answer->action->group, endings);
    if (task->is_optional && endings == MAY_BE_CANCELLED && !answer->deferral.has_begun)
        skip_task(court, task);
    else
        run_task(court, answer->action, endings);
}

static void judge_cancel(struct court *court, const struct answer *answer)
{
    unsigned endings = court->endings[answer->action->target];
    unsigned allowed = 1U << HEDDLE_BUSY | (endings & MAY_BE_CANCELLED ? MAY_SUCCEED : 0);
    expect_among(court, answer->call, endings ? allowed : 1U << HEDDLE_INVALID);
}

static void judge_wait(struct court *court, const struct answer *answer)
{
    unsigned endings = court->endings[answer->action->target];
    expect_among(court, answer->call, endings ? endings : 1U << HEDDLE_INVALID);
}

static void judge_report(struct court *court, const struct answer *answer)
{
    unsigned *report = &court->reports[answer->action->group], features = court->script->features;
    bool has_troubles = court->faults || (features & (WITH_FAILURES | WITH_CANCELS));
    if (answer->action->kind == DO_WAIT_ALL && (features & IN_COMPANY) && has_troubles)
        *report = MAY_SUCCEED | MAY_FAIL | MAY_BE_CANCELLED;
    expect_among(court, answer->call, *report ? *report : MAY_FAIL);
    *report = MAY_SUCCEED;
}

static void judge_end_group(struct court *court, const struct answer *answer)
{
    add_to_report(court, 0, court->reports[answer->action->group]);
    court->reports[answer->action->group] = MAY_SUCCEED;
}

/* ---- Launches, loops and branches, each of which is one task ---- */

struct launch {
    struct court *court;
    unsigned found, endings;
    bool fails;
};

/* What an earlier task of the graph surely overwrites is no input; what it only may overwrite is one. */
static void find_inputs(struct walk *walk, const struct action *submit)
{
    struct launch *launch = walk->context;
    const struct task *task = &submit->task;
    for (size_t a = 0; a < task->arg_count; a++)
        if (task->modes[a] != HEDDLE_WRITE || walk->conditions > 0)
            launch->found |= states_in(launch->court, task->handles[a]);
    for (size_t a = 0; a < task->arg_count; a++)
        if (task->modes[a] == HEDDLE_WRITE)
            set_states(launch->court, task->handles[a], VALID);
}

static void run_recorded(struct walk *walk, const struct action *submit)
{
    struct launch *launch = walk->context;
    compute(launch->court, submit);
    launch->fails |= submit->task.code != 0;
}

static void mark_outputs(struct walk *walk, const struct action *submit)
{
    struct launch *launch = walk->context;
    for (size_t a = 0; a < submit->task.arg_count; a++)
        if (submit->task.modes[a] & HEDDLE_WRITE)
            set_states(launch->court, submit->task.handles[a], state_after(launch->endings));
}

static void judge_control(struct court *court, const struct answer *answer)
{
    struct launch launch = {.court = court};
    if (!was_accepted(court, answer, VALID))
        return;
    script_walk(&(struct walk){court->script, false, find_inputs, .context = &launch}, answer->action);
    script_walk(&(struct walk){court->script, true, run_recorded, .context = &launch}, answer->action);
    launch.endings = possible_endings(court, &answer->action->task, launch.found, launch.fails);
    script_walk(&(struct walk){court->script, false, mark_outputs, .context = &launch}, answer->action);
    add_to_report(court, 0, launch.endings);
    court->is_blind =
        court->faults && (launch.found & UNWRITTEN); /* The fault took the write that was to come first. */
}

/* ---- Data ---- */

static void judge_success(struct court *court, const struct answer *answer)
{
    expect_among(court, answer->call, MAY_SUCCEED);
}

static void judge_register(struct court *court, const struct answer *answer)
{
    size_t handle = answer->action->handle, index = court->script->handles[handle].buffer;
    const struct buffer *buffer = &court->script->buffers[index];
    judge_success(court, answer);
    words_scramble(buffer_words(buffer, court->mirrors[index].memory), answer->action->salt, ONLY_LANE);
    court->mirrors[index].seen = court->script->handles[handle].area;
    set_states(court, handle, buffer->home == TEMPORARY ? UNWRITTEN : VALID);
}

static void judge_discard(struct court *court, const struct answer *answer)
{
    if (was_accepted(court, answer, VALID))
        set_states(court, answer->action->handle, UNWRITTEN);
}

static void judge_acquire(struct court *court, const struct answer *answer)
{
    const struct action *action = answer->action;
    unsigned found = action->mode & HEDDLE_READ ? states_in(court, action->handle) : VALID;
    if (!was_accepted(court, answer, found))
        return;
    expect_among(court, answer->ending, read_endings(found, MAY_FAIL));
    if (answer->ending != HEDDLE_OK) {
        if (action->mode & HEDDLE_WRITE)
            worsen_states(court, action->handle, DOUBTFUL);
        return;
    }
    if ((action->mode & HEDDLE_READ) &&
        answer->digest != words_digest(values(court, action->handle, action->mode), 0, ONLY_LANE))
        object(court, "wrong value in handle %zu", action->handle);
    if (action->mode & HEDDLE_WRITE) {
        words_scramble(values(court, action->handle, action->mode), mix(action->salt), ONLY_LANE);
        set_states(court, action->handle, VALID);
    }
}

static void judge_hand_off(struct court *court, const struct answer *answer)
{
    const struct action *action = answer->action;
    /* A real stream gets the data before the tasks have run, and so maybe before one fails. What was bad stays bad. */
    bool is_early =
        rig->is_real && court->script->buffers[court->script->handles[action->handle].buffer].home == ON_GPU;
    unsigned found = action->mode & HEDDLE_READ ? states_in(court, action->handle) : VALID;
    if (!is_early || found == VALID || !answer->has_ended || answer->ending != HEDDLE_OK)
        judge_acquire(court, answer);
    else if (was_accepted(court, answer, found) && action->mode & HEDDLE_WRITE)
        words_scramble(values(court, action->handle, action->mode), mix(action->salt), ONLY_LANE);
    /* It was written, and a fault kept Heddle from hearing so. */
    court->is_blind = answer->has_ended && answer->call != HEDDLE_OK && (answer->action->mode & HEDDLE_WRITE);
}

static void judge_unregister(struct court *court, const struct answer *answer)
{
    if (was_accepted(court, answer, VALID) && answer->has_ended)
        expect_among(court, answer->ending,
                     read_endings(states_in(court, answer->action->handle) & ~(unsigned)UNWRITTEN, MAY_FAIL));
}

/* Valid elements must be home even beside invalid ones, and the gaps between columns untouched. */
static void judge_returned(struct court *court, size_t index)
{
    const struct buffer *buffer = &court->script->buffers[index];
    const struct lent *lent = &court->play->lent[index];
    bool is_vouched_for = lent->departure && lent->departure->has_ended && lent->departure->ending == HEDDLE_OK;
    if (court->is_blind || !lent->returned || buffer->words == 0 || (court->faults && !is_vouched_for))
        return;
    const struct words got = buffer_words(buffer, lent->returned);
    const struct words want = buffer_words(buffer, court->mirrors[index].memory);
    foreach(i, j, got, ONLY_LANE)
    {
        size_t row = i / buffer->words, column = j % (buffer->columns + buffer->slack),
               plane = j / (buffer->columns + buffer->slack);
        const struct area *seen = &court->mirrors[index].seen;
        bool is_inside = row < buffer->rows && column < buffer->columns;
        bool is_past_length =
            buffer->varies && is_inside && (row >= seen->rows || column >= seen->columns || plane >= seen->planes);
        unsigned state = is_past_length ? INVALID : court->mirrors[index].states[row + j * buffer->stride];
        if ((state == VALID || (state == DOUBTFUL && is_vouched_for)) && WORD(got, i, j) != WORD(want, i, j))
            object(court, "wrong value in buffer %zu (%zu by %zu) at row %zu, column %zu", index, buffer->rows,
                   buffer->columns, row, j);
    }
}

/* ---- The whole script ---- */

static void (*const judges[ACTION_KINDS])(struct court *court, const struct answer *answer) = {
    [DO_REGISTER] = judge_register,     [DO_PART] = judge_success,      [DO_TILE] = judge_success,
    [DO_UNREGISTER] = judge_unregister, [DO_ACQUIRE] = judge_acquire,   [DO_DISCARD] = judge_discard,
    [DO_PREFETCH] = judge_success,      [DO_EVICT] = judge_success,     [DO_SUBMIT] = judge_submit,
    [DO_CANCEL] = judge_cancel,         [DO_WAIT] = judge_wait,         [DO_CANCEL_ALL] = judge_success,
    [DO_WAIT_ALL] = judge_report,       [DO_RECORD] = judge_success,    [DO_SET_PARAMS] = judge_success,
    [DO_LAUNCH] = judge_control,        [DO_REPEAT] = judge_control,    [DO_CHOOSE] = judge_control,
    [DO_DESTROY] = judge_success,       [DO_HAND_OFF] = judge_hand_off, [DO_TRIM] = judge_success,
    [DO_CANCEL_GROUP] = judge_success,  [DO_WAIT_GROUP] = judge_report, [DO_END_GROUP] = judge_end_group,
};

static void judge_action(struct court *court, const struct answer *answer)
{
    const struct action *action = answer->action;
    int due = answer->call == HEDDLE_OK && (action->task.has_callback || action->manner == BY_CALLBACK);
    if (answer->callbacks != due)
        object(court, "%d callbacks, expected %d", (int)answer->callbacks, due);
    judges[action->kind](court, answer);
}

const char *judge(const struct play *play, bool faults)
{
    const struct script *script = play->script;
    struct court court = {.play = play,
                          .script = script,
                          .faults = faults,
                          .mirrors = must_allocate(script->buffer_count, sizeof(struct mirror)),
                          .endings = must_allocate(script->action_count, sizeof(unsigned))};
    for (size_t group = 0; group <= MAX_GROUPS; group++)
        court.reports[group] = MAY_SUCCEED;
    for (size_t b = 0; b < script->buffer_count; b++) {
        const struct buffer *buffer = &script->buffers[b];
        court.mirrors[b].memory = must_allocate(buffer_bytes(buffer), 1);
        court.mirrors[b].states = must_allocate(buffer_cells(buffer), sizeof(uint32_t));
    }
    for (size_t a = 0; a < script->action_count && !court.objection && !court.is_blind; a++) {
        court.now = a;
        judge_action(&court, &play->answers[a]);
    }
    if (play->misstep != HEDDLE_OK)
        object(&court, "a release, or a look at a task after its group's wait, returned %s",
               heddle_status_name(play->misstep));
    if (play->stopped != HEDDLE_OK && !faults)
        object(&court, "heddle_stop() returned %s", heddle_status_name(play->stopped));
    for (size_t b = 0; b < script->buffer_count; b++) {
        judge_returned(&court, b);
        free(court.mirrors[b].memory);
        free(court.mirrors[b].states);
    }
    free(court.mirrors);
    free(court.endings);
    return court.objection;
}
