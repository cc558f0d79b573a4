/* `heddle report`: reads a trace or a graph, and writes what it shows to standard output. */
#include "tools/commands.h"
#include "tools/recording/read.h"
#include "tools/report/outputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum form { AS_TEXT, AS_JSON, AS_HTML, AS_DOT, FORMS };

static enum form form_of(const char *argument)
{
    static const char *const options[FORMS] = {[AS_JSON] = "--json", [AS_HTML] = "--html", [AS_DOT] = "--dot"};
    for (enum form form = AS_JSON; form < FORMS; form++)
        if (strcmp(argument, options[form]) == 0)
            return form;
    return AS_TEXT;
}

static int write_report(const struct recording *recording, enum form form)
{
    struct analysis analysis;
    bool has_room = analyse(recording, &analysis);
    int error = 0;
    if (has_room && form == AS_HTML) {
        struct output output = {.file = dup(STDOUT_FILENO)};
        has_room = report_html(&output, &analysis);
        error = output_close(&output);
    } else if (has_room && form == AS_JSON) {
        has_room = report_json(stdout, &analysis);
    } else if (has_room) {
        (form == AS_DOT ? report_dot : report_text)(stdout, &analysis);
    }
    analysis_free(&analysis);
    if (!has_room)
        return complain(EXIT_FAILURE, "there is not enough memory for the report; trace a shorter run");
    return error ? complain(EXIT_FAILURE, "cannot write the output: %s", strerror(error)) : EXIT_SUCCESS;
}

static int execute(int argc, char **argv)
{
    const char *path = NULL;
    enum form form = AS_TEXT;
    for (int i = 1; i < argc; i++) {
        if (form == AS_TEXT && form_of(argv[i]) != AS_TEXT)
            form = form_of(argv[i]);
        else if (!path && *argv[i] != '-')
            path = argv[i];
        else
            return complain(EXIT_USAGE,
                            "report does not take \"%s\" here; give one trace and at most one of --json, --html and "
                            "--dot, and redirect the output with >",
                            argv[i]);
    }
    if (!path)
        return complain(EXIT_USAGE, "report needs a trace; run a program with HEDDLE_TRACE=run.json to get one");
    struct recording recording;
    if (!recording_load(path, &recording))
        return EXIT_FAILURE;
    int status = write_report(&recording, form);
    recording_free(&recording);
    return status;
}

const struct command report_command = {"report", "TRACE.json [--json | --html | --dot]",
                                       "Show how a traced run used its devices, and what held it back", execute};
