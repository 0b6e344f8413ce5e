/* What the fuzz targets ask of whatever the readers accept. They abort where it does not hold. */
#ifndef TESTS_FUZZ_CHECKS_H
#define TESTS_FUZZ_CHECKS_H

#include <stdbool.h>
#include <stdlib.h>

#include <streamplan/streamplan.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void require(bool holds, const char *what);
/* Plans with the verifier on, and prints every format. A graph may be refused, but never for a wrong plan.
 * With 0 `gpus`, the machine says how many. */
void plan_and_print(const spl_graph *graph, const spl_machine *machine, size_t gpus);

#endif
