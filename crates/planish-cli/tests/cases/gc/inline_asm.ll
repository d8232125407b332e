; Must compile: inline assembly is not a safepoint.
; flags: --gc-roots stack
; flags: --gc-roots registers
; elf-not: .llvm_stackmaps

define ptr addrspace(1) @fence(ptr addrspace(1) %object) gc "statepoint-example" {
  call void asm sideeffect "", "~{memory}"()
  ret ptr addrspace(1) %object
}
