// targets: aarch64
// clang: -ffixed-x20
// error: the target feature `+reserve-x20` is not supported
int next(int value) { return value + 1; }
