; Must compile: an invoke with an ordinary landing pad relocates on both edges and can resume.
; targets: x86_64 aarch64 riscv64
; flags: --gc-roots stack
; flags: --gc-roots registers
; elf: .llvm_stackmaps

declare void @may_throw()
declare i32 @__gxx_personality_v0(...)

define void @guarded(ptr addrspace(1) %object) gc "statepoint-example" personality ptr @__gxx_personality_v0 {
  invoke void @may_throw() to label %done unwind label %cleanup
done:
  ret void
cleanup:
  %exception = landingpad { ptr, i32 } cleanup
  store i8 1, ptr addrspace(1) %object
  resume { ptr, i32 } %exception
}
