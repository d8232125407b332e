; The landing pad must return the address of the slot: it is computed on the unwind edge too.
; targets: x86_64 aarch64 riscv64
; flags: --gc-roots stack
; flags: --gc-roots registers
; elf: .llvm_stackmaps

declare void @may_throw()
declare i32 @__gxx_personality_v0(...)

define ptr addrspace(1) @guarded() gc "statepoint-example" personality ptr @__gxx_personality_v0 {
  %slot = alloca i64
  %object = addrspacecast ptr %slot to ptr addrspace(1)
  %token = invoke token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(void ()) @may_throw, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) %object) ]
      to label %done unwind label %caught
done:
  ret ptr addrspace(1) null
caught:
  %pad = landingpad token cleanup
  %again = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %pad, i32 0, i32 0)
  ret ptr addrspace(1) %again
}
