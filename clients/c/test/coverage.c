#include "coverage.h"

#include <stdbool.h>
#include <stdint.h>

#define EDGES (1 << 16)

size_t edge_count;

/* Places count from this function, so that they do not depend on where the program is loaded. */
void __sanitizer_cov_trace_pc(void) {
    static bool edges[EDGES];
    static uintptr_t last;
    uintptr_t place = (uintptr_t)__builtin_return_address(0) - (uintptr_t)__sanitizer_cov_trace_pc;
    bool *edge = &edges[(place ^ last) % EDGES];
    edge_count += !*edge;
    *edge = true;
    last = place >> 1;
}
