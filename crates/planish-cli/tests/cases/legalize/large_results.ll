; Results that need more registers than there are go through memory, also from an invoke.
; exit: 21

declare i32 @__gxx_personality_v0(...)

define { i64, i128, i8, i64, double } @many(i64 %x) noinline {
  %wide = zext i64 %x to i128
  %high = shl i128 %wide, 64
  %a = insertvalue { i64, i128, i8, i64, double } { i64 1, i128 0, i8 2, i64 3, double 4.0 }, i128 %high, 1
  ret { i64, i128, i8, i64, double } %a
}

define i128 @wide(i128 %x) noinline {
  %y = lshr i128 %x, 64
  ret i128 %y
}

define i32 @main(i32 %count) personality ptr @__gxx_personality_v0 {
  %all = invoke { i64, i128, i8, i64, double } @many(i64 11) to label %next unwind label %failed
next:
  %b = extractvalue { i64, i128, i8, i64, double } %all, 1
  %low = invoke i128 @wide(i128 %b) to label %done unwind label %failed
done:
  %same = phi i128 [ %low, %next ]
  %a = extractvalue { i64, i128, i8, i64, double } %all, 0
  %c = extractvalue { i64, i128, i8, i64, double } %all, 2
  %d = extractvalue { i64, i128, i8, i64, double } %all, 3
  %e = extractvalue { i64, i128, i8, i64, double } %all, 4
  %ad = add i64 %a, %d
  %ad32 = trunc i64 %ad to i32
  %b32 = trunc i128 %same to i32
  %c32 = zext i8 %c to i32
  %e32 = fptosi double %e to i32
  %left = add i32 %ad32, %b32
  %right = add i32 %c32, %e32
  %sum = add i32 %left, %right
  ret i32 %sum
failed:
  landingpad { ptr, i32 } cleanup
  ret i32 0
}
