/* Host work before and after the sparse factorisation: a matrix to factor, and the check of its factor. */
#ifndef EXAMPLES_SUPERNODAL_PROBLEM_H
#define EXAMPLES_SUPERNODAL_PROBLEM_H

#include "examples/supernodal/structure.h"

/** Its steps have over 100,000 different shapes. */
enum { DEFAULT_SIDE = 30 };

/** Flow through a cube of porous rock, @p side cells long, where a random-looking third of the pores are blocked. */
struct symmetric porous_cube(size_t side);

/** Writes the matrix into the panels, with zeros where it has no entry. */
void panels_fill(const struct structure *structure, const struct symmetric *matrix);

/** Of L L'. It is not finite unless the matrix was positive definite. */
double panels_log_determinant(const struct structure *structure);

/** |A x - L L' x| / |A x|, for a fixed random-looking x. */
double panels_residual(const struct structure *structure, const struct symmetric *matrix);

#endif
