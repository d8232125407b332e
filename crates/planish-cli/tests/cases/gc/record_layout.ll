; Shows the details to match: IDs, patch bytes, leaf calls, deopt and transition bundles, base and offset, stackmap and patchpoint.
; targets: x86_64 aarch64 riscv64
; flags: --gc-roots stack
; flags: --gc-roots registers
; elf: .llvm_stackmaps

declare void @work()
declare void @leaf() "gc-leaf-function"

define i64 @statepoints(ptr addrspace(1) %object, i64 %index, i32 %state) gc "statepoint-example" {
  %inner = getelementptr i8, ptr addrspace(1) %object, i64 %index
  call void @work()
  call void @leaf()
  call fastcc void @work() "statepoint-id"="7" "statepoint-num-patch-bytes"="9"
  call void @work() [ "deopt"(i32 %state, i32 -1, i64 4294967296, ptr addrspace(1) %object, i32 undef) ]
  call void @work() [ "gc-transition"(i64 %index) ]
  %base = call ptr addrspace(1) @llvm.experimental.gc.get.pointer.base.p1.p1(ptr addrspace(1) %inner)
  store i8 0, ptr addrspace(1) %base
  %offset = call i64 @llvm.experimental.gc.get.pointer.offset.p1(ptr addrspace(1) %inner)
  ret i64 %offset
}

define i64 @patching(i64 %value) {
  %slot = alloca i64
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 8, i64 %value, ptr %slot)
  %result = call i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 2, i32 16, ptr inttoptr (i64 4096 to ptr), i32 1, i64 %value, i64 %value)
  ret i64 %result
}
