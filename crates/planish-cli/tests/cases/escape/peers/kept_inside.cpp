#define CALLEES
#include "../kept_inside.cpp"
