// Unwinding is right at every instruction, with a frame pointer.
// clang: -fasynchronous-unwind-tables -fno-omit-frame-pointer
// peer: stepper.c
// out: 4634489013
#include "stepped_frames.h"
