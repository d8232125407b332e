; targets: riscv64
; error: the attribute `nest` on this target
define ptr @f(ptr nest %chain) {
  ret ptr %chain
}
