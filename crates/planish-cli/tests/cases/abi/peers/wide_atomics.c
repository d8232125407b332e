#include "wide_atomics.h"

LOCK_FREE WORKER(their_worker)
