; The landing pad must return 1, at -O0 too: a constant root is set up on the unwind edge.
; targets: x86_64 aarch64 riscv64
; flags: --gc-roots stack
; flags: --gc-roots registers
; elf: .llvm_stackmaps

declare void @may_throw()
declare i32 @__gxx_personality_v0(...)

define ptr addrspace(1) @guarded() gc "statepoint-example" personality ptr @__gxx_personality_v0 {
  %one = inttoptr i64 1 to ptr addrspace(1)
  %token = invoke token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(void ()) @may_throw, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) %one) ]
      to label %done unwind label %caught
done:
  ret ptr addrspace(1) null
caught:
  %pad = landingpad token cleanup
  %tagged = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %pad, i32 0, i32 0)
  ret ptr addrspace(1) %tagged
}
