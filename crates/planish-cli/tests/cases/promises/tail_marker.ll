; `tail` says that the callee uses none of the frame, which stops being so when an allocation moves there.
; targets: x86_64
; exit: 42
declare noalias ptr @malloc(i64)

define i32 @read_late(ptr captures(none) readonly %p) noinline optnone nounwind {
  %room = alloca [256 x i8]
  call void @llvm.memset.p0.i64(ptr %room, i8 0, i64 256, i1 true)
  %x = load i32, ptr %p
  ret i32 %x
}

define i32 @main() {
  %p = call ptr @malloc(i64 64)
  store i32 42, ptr %p
  %x = tail call i32 @read_late(ptr %p)
  ret i32 %x
}
