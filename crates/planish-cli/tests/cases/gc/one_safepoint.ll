; Must compile or give an error on every target, and link as PIE without text relocations.
; targets: x86_64 aarch64 riscv64
; flags: --gc-roots stack
; flags: --gc-roots registers
; elf: .llvm_stackmaps

declare void @work()

define ptr addrspace(1) @keep(ptr addrspace(1) %object) gc "statepoint-example" {
  call void @work()
  ret ptr addrspace(1) %object
}
