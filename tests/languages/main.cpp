/* The API from C++17. */
#include "tests/languages/program.h"

int main()
{
    return run_program(nullptr);
}
