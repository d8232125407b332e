; A module without a triple is read for the target that is asked for, whose lists may be longer than x86-64's.
; exit: 42
define i32 @second(i32 %unused, ...) noinline {
  %list = alloca [32 x i8], align 8
  %copy = alloca [32 x i8], align 8
  call void @llvm.memset.p0.i64(ptr %copy, i8 0, i64 32, i1 true)
  call void @llvm.va_start.p0(ptr %list)
  %first = va_arg ptr %list, i32
  call void @llvm.va_copy.p0(ptr %copy, ptr %list)
  %second = va_arg ptr %copy, i32
  ret i32 %second
}

define i32 @main() {
  %result = call i32 (i32, ...) @second(i32 0, i32 1, i32 42)
  ret i32 %result
}
