; error: intrinsic.ll: in function `f`: the intrinsic `llvm.aarch64.hint` is not supported
declare void @llvm.aarch64.hint(i32)

define void @f() {
  call void @llvm.aarch64.hint(i32 1)
  ret void
}
