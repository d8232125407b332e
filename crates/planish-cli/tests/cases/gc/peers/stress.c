/* The copying collector, set to move every object at every chance. */
#include "../../../../../../xtask/managed/collector.c"

__attribute__((constructor)) static void stress_always(void) {
    setenv("GC_STRESS", "1", 1);
    setenv("GC_CHUNK", "64", 1);
}
