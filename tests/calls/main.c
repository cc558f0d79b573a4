/* Usage: test-calls RIG [PATTERN], where PATTERN picks tests by name, with * and ?. */
#include "tests/calls/groups.h"

int main(int argc, char **argv)
{
    rig_choose(argv[1]);
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    gate_set(true);
    int failed = test_calls() + test_signatures() + test_plain() + test_overflow() + test_card();
    failed += fixture_stop() != HEDDLE_OK;
    printf("%d failed on rig %s\n", failed, rig->name);
    return failed != 0;
}
