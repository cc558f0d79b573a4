/* The declaration compiles as C++ too. */
#include <heddle/job.h>

HEDDLE_JOB("--ranks 3");

int main()
{
}
