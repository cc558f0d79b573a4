/* The declaration compiles as C++ too. */
#include <heddle/ranks.h>

HEDDLE_RANKS("--ranks 3");

int main()
{
}
