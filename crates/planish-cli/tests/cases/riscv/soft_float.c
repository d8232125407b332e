// Floats would be passed in the wrong registers.
// targets: riscv64
// clang: -mabi=lp64
// error: the ABI `lp64` is not supported
float half(float value) { return value / 2; }
