; RISC-V keeps a field's mask in a register during a tight loop, and that of 63 bits is the greatest signed word.
; exit: 9
@words = global [2 x i64] [i64 u0x8000000000000004, i64 5]
@count = global i64 2

define i32 @main() {
entry:
  %count = load volatile i64, ptr @count
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %added, %loop ]
  %place = getelementptr i64, ptr @words, i64 %index
  %word = load volatile i64, ptr %place
  %low = and i64 %word, u0x7fffffffffffffff
  %added = add i64 %sum, %low
  %next = add i64 %index, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %loop, label %done
done:
  %capped = call i64 @llvm.umin.i64(i64 %added, i64 100)
  %status = trunc i64 %capped to i32
  ret i32 %status
}
