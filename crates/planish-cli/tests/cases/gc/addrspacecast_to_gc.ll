; Must compile or give an error, not crash: a raw pointer cast to a reference is its own base.
; targets: x86_64 aarch64 riscv64
; flags: --gc-roots stack
; flags: --gc-roots registers
; elf: .llvm_stackmaps

declare void @work()

define ptr addrspace(1) @adopt(ptr %raw) gc "statepoint-example" {
  %object = addrspacecast ptr %raw to ptr addrspace(1)
  call void @work()
  ret ptr addrspace(1) %object
}
