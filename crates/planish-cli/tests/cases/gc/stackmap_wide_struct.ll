; The record must describe all three fields, or the input be refused.
; targets: x86_64 aarch64 riscv64
; flags: --gc-roots stack
; flags: --gc-roots registers
; elf: .llvm_stackmaps

define void @record({ i64, i64, i64 } %three) {
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0, { i64, i64, i64 } %three)
  ret void
}
