; error: in function `f`: the intrinsic `llvm.x86.sse2.lfence` is not supported
define i32 @f() {
  %nothing = call i32 @llvm.x86.sse2.lfence()
  ret i32 %nothing
}
