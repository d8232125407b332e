// Unwinding is right at every instruction without a frame pointer, and with the stack's probes and protector.
// clang: -fasynchronous-unwind-tables -fomit-frame-pointer -fstack-clash-protection -fstack-protector-strong
// peer: stepper.c
// out: 4634489013
#include "stepped_frames.h"
