; Must compile: a safepoint call may return a struct too large for registers.
; targets: x86_64 aarch64 riscv64
; flags: --gc-roots stack
; flags: --gc-roots registers
; elf: .llvm_stackmaps

declare { i64, i64, i64, i64, i64 } @five()

define i64 @last() gc "statepoint-example" {
  %all = call { i64, i64, i64, i64, i64 } @five()
  %last = extractvalue { i64, i64, i64, i64, i64 } %all, 4
  ret i64 %last
}
