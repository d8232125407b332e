; Arithmetic without a flag may wrap, whatever an equal instruction or a counter's user would like.
; oracle: interpreter
; targets: x86_64
@format = constant [5 x i8] c"%ld\0A\00"
@greatest = global i32 2147483647
@start = global i8 250
@end = global i8 4
@table = global [256 x i64] zeroinitializer

declare i32 @printf(ptr, ...)

; The first sum is poison, and unused, when the second wraps.
define i64 @is_less_after(i32 %x, i1 %is_safe, ptr %out) noinline {
  %promised = add nsw i32 %x, 1
  %kept = select i1 %is_safe, i32 %promised, i32 0
  store i32 %kept, ptr %out
  %wrapped = add i32 %x, 1
  %wide = sext i32 %wrapped to i64
  %is_less = icmp slt i32 %wrapped, %x
  %result = select i1 %is_less, i64 %wide, i64 5
  ret i64 %result
}

define i64 @round_the_table(i8 %first, i8 %last) noinline {
entry:
  br label %loop
loop:
  %at = phi i8 [ %first, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
  %index = zext i8 %at to i64
  %place = getelementptr i64, ptr @table, i64 %index
  store volatile i64 %sum, ptr %place
  %more = add i64 %sum, %index
  %next = add i8 %at, 1
  %is_left = icmp ne i8 %next, %last
  br i1 %is_left, label %loop, label %done
done:
  ret i64 %more
}

define i32 @main() {
  %scratch = alloca i32
  %greatest = load volatile i32, ptr @greatest
  %is_safe = icmp slt i32 %greatest, 0
  %less = call i64 @is_less_after(i32 %greatest, i1 %is_safe, ptr %scratch)
  call i32 (ptr, ...) @printf(ptr @format, i64 %less)
  %first = load volatile i8, ptr @start
  %last = load volatile i8, ptr @end
  %sum = call i64 @round_the_table(i8 %first, i8 %last)
  call i32 (ptr, ...) @printf(ptr @format, i64 %sum)
  ret i32 0
}
