// Unwinding is right at every instruction while return addresses are signed with the B key. QEMU checks signatures.
// targets: aarch64
// clang: -fasynchronous-unwind-tables -mbranch-protection=pac-ret+b-key
// peer: stepper.c
// out: 4634489013
// asm: .cfi_b_key_frame
// asm-not: hint #25
// asm: hint #27
// asm: hint #31
#include "stepped_frames.h"
