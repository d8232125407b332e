#include "many_arguments.h"

__attribute__((preserve_none)) long their_hash(PARAMETERS) { return 0 EACH(MIX); }
