; Must compile: references produced by atomicrmw and cmpxchg are bases.
; targets: x86_64 aarch64 riscv64
; flags: --gc-roots stack
; flags: --gc-roots registers
; elf: .llvm_stackmaps

declare void @work()

define ptr addrspace(1) @swap(ptr %cell, ptr addrspace(1) %new) gc "statepoint-example" {
  %old = atomicrmw xchg ptr %cell, ptr addrspace(1) %new seq_cst
  %pair = cmpxchg ptr %cell, ptr addrspace(1) %new, ptr addrspace(1) %old seq_cst seq_cst
  %seen = extractvalue { ptr addrspace(1), i1 } %pair, 0
  call void @work()
  store i8 0, ptr addrspace(1) %old
  ret ptr addrspace(1) %seen
}
