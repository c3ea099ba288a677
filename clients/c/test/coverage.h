/* Notes where the core has been, which the compiler's -fsanitize-coverage=trace-pc reports. */
#ifndef WORLDMESH_TEST_COVERAGE_H
#define WORLDMESH_TEST_COVERAGE_H

#include <stddef.h>

/* How many different jumps have been made. */
extern size_t edge_count;

void __sanitizer_cov_trace_pc(void);

#endif
