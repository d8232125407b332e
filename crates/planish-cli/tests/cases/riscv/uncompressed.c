// targets: riscv64
// clang: -march=rv64g
// error: the target feature `-c` is not supported
int next(int value) { return value + 1; }
