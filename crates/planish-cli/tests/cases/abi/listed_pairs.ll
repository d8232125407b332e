; `va_arg` finds a pair of words that has skipped a register, and those that are on the stack.
; exit: 42
define i128 @sum(i32 %count, ...) noinline {
entry:
  %list = alloca [4 x i64]
  call void @llvm.va_start(ptr %list)
  br label %loop
loop:
  %left = phi i32 [ %count, %entry ], [ %fewer, %loop ]
  %total = phi i128 [ 0, %entry ], [ %both, %loop ]
  %pair = va_arg ptr %list, i128
  %word = va_arg ptr %list, i64
  %wide = zext i64 %word to i128
  %top = lshr i128 %pair, 64
  %product = mul i128 %top, %wide
  %both = add i128 %total, %product
  %fewer = sub i32 %left, 1
  %is_done = icmp eq i32 %fewer, 0
  br i1 %is_done, label %done, label %loop
done:
  ret i128 %both
}

define i32 @main() {
  %sum = call i128 (i32, ...) @sum(i32 3, i128 u0x20000000000000009, i64 3, i128 u0x40000000000000009, i64 4, i128 u0xa0000000000000009, i64 2)
  %status = trunc i128 %sum to i32
  ret i32 %status
}
