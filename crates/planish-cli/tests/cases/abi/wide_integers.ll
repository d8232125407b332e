; On RISC-V, an integer of more than two words is passed by reference.
; targets: riscv64
; peer: wide_integers.ll
; out: 94 395 9
@format = constant [13 x i8] c"%ld %ld %ld\0A\00"

declare i32 @printf(ptr, ...)
declare i256 @their_difference(i64, i256, i200)
declare i64 @their_call(ptr, i256)

define i64 @top_difference(i256 %left, i256 %right) noinline {
  %difference = sub i256 %left, %right
  %top = lshr i256 %difference, 200
  %word = trunc i256 %top to i64
  ret i64 %word
}

define i64 @exchanged(i256 %right, i256 %left) noinline {
  %scaled = shl i256 %right, 2
  %word = musttail call i64 @top_difference(i256 %scaled, i256 %left)
  ret i64 %word
}

define i64 @top_of_listed(i32 %unused, ...) noinline {
  %list = alloca ptr
  call void @llvm.va_start(ptr %list)
  %first = va_arg ptr %list, i256
  %second = va_arg ptr %list, i256
  %word = call i64 @top_difference(i256 %first, i256 %second)
  ret i64 %word
}

define i32 @main() {
  %hundred = shl i256 100, 200
  %small = shl i200 3, 192
  %difference = call i256 @their_difference(i64 512, i256 %hundred, i200 %small)
  %a = call i64 @top_difference(i256 %difference, i256 0)
  %b = call i64 @their_call(ptr @exchanged, i256 %hundred)
  %subtrahend = shl i256 91, 200
  %c = call i64 (i32, ...) @top_of_listed(i32 0, i256 %hundred, i256 %subtrahend)
  call i32 (ptr, ...) @printf(ptr @format, i64 %a, i64 %b, i64 %c)
  ret i32 0
}
