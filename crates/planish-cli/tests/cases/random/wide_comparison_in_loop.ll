; The vectorizer knows no bounds of an integer that is wider than a word.
; exit: 33
@count = global i64 40

define i32 @main() {
entry:
  %count = load volatile i64, ptr @count
  br label %loop
loop:
  %sum = phi i64 [ 0, %entry ], [ %added, %loop ]
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %wide = sext i64 %index to i128
  %is_small = icmp ult i128 %wide, 7
  %term = select i1 %is_small, i64 0, i64 1
  %added = add i64 %sum, %term
  %next = add nsw i64 %index, 1
  %again = icmp slt i64 %next, %count
  br i1 %again, label %loop, label %done
done:
  %status = trunc i64 %added to i32
  ret i32 %status
}
