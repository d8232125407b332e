; An undefined value may be taken to be any other, but not poison.
; targets: x86_64
; oracle: interpreter
@zero = global i64 0
@format = constant [5 x i8] c"%lx\0A\00"
declare i32 @printf(ptr, ...)

define i64 @tag_of(i64 %wide, i1 %fits) noinline {
entry:
  %narrow = trunc nuw i64 %wide to i32
  br i1 %fits, label %some, label %join
some:
  store volatile i64 0, ptr @zero
  br label %join
join:
  %payload = phi i32 [ %narrow, %some ], [ undef, %entry ]
  %low = zext i32 %payload to i64
  %packed = or i64 %low, 4294967296
  store volatile i64 %packed, ptr @zero
  %stored = load volatile i64, ptr @zero
  %tag = lshr i64 %packed, 32
  %high = lshr i64 %stored, 32
  %both = add i64 %tag, %high
  ret i64 %both
}

define i32 @main() {
  %tag = call i64 @tag_of(i64 -1, i1 false)
  call i32 (ptr, ...) @printf(ptr @format, i64 %tag)
  ret i32 0
}
