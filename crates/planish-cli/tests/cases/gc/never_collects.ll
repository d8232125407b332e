; A call to a function that never reaches the collector is not a safepoint.
; elf-not: .llvm_stackmaps

define internal i64 @read(ptr addrspace(1) %object) noinline gc "statepoint-example" {
  %value = load volatile i64, ptr addrspace(1) %object
  ret i64 %value
}

define ptr addrspace(1) @keep(ptr addrspace(1) %object) gc "statepoint-example" {
  call i64 @read(ptr addrspace(1) %object)
  ret ptr addrspace(1) %object
}
