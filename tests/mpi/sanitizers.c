/* Keeps the sanitizers off Open MPI, which is not built with them. Without a sanitizer, all this does nothing. */
#include "tests/mpi/ranks.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers choose the names. */
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);
__attribute__((weak)) void __lsan_do_leak_check(void);

/* A test asks for more memory than there is. */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}

const char *__tsan_default_options(void)
{
    return "allocator_may_return_null=1";
}

const char *__lsan_default_suppressions(void)
{
    return "leak:libpmix\n";
}

/* Its fragments and its waits are guarded by atomics that the sanitizer cannot see, and it tries locks in both orders.
 */
const char *__tsan_default_suppressions(void)
{
    return "race:opal_convertor_unpack\nrace:ompi_request_default_wait\nrace:mca_pml_ob1\n"
           "race:ompi_comm_nextcid\nrace:ompi_comm_activate\nrace:NBC_Schedule_request\ndeadlock:mca_btl_\n";
}
/* NOLINTEND(bugprone-reserved-identifier) */

int initialise_mpi(int wanted_level)
{
    int level;
    if (__lsan_disable)
        __lsan_disable();
    MPI_Init_thread(NULL, NULL, wanted_level, &level);
    if (__lsan_enable)
        __lsan_enable();
    return level;
}

void finalise_mpi(void)
{
    if (__lsan_do_leak_check) /* In place of the one at exit. */
        __lsan_do_leak_check();
    MPI_Finalize();
}
