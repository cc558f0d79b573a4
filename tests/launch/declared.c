/* A program with a declaration, which shows whether and how it was run. */
#include <heddle/ranks.h>
#include <stdio.h>

HEDDLE_RANKS("--name pair --ranks 2 --talk ring=3");

int main(int argc, char **argv)
{
    return printf("ran with <%s>\n", argc > 1 ? argv[1] : "") < 0;
}
