#define OWN(name) their_##name
#define OTHER(name) our_##name
#include "abi.h"
