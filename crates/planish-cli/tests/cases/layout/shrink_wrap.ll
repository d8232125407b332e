; The early return needs no frame, and the path that fails goes last.
; targets: x86_64
; exit: 6
target triple = "x86_64-unknown-linux-gnu"
declare void @abort() noreturn
declare i64 @strlen(ptr)
@text = global [4 x i8] c"abc\00"

; asm: length_plus:
; asm-not: push
; asm: test
; asm: push
; asm: strlen
; asm: retq
; asm: abort
define i64 @length_plus(ptr %text, i64 %extra) noinline {
  %is_null = icmp eq ptr %text, null
  br i1 %is_null, label %done, label %check
check:
  %is_negative = icmp slt i64 %extra, 0
  br i1 %is_negative, label %fail, label %measure
fail:
  call void @abort()
  unreachable
measure:
  %length = call i64 @strlen(ptr %text)
  %sum = add i64 %length, %extra
  br label %done
done:
  %result = phi i64 [ %extra, %0 ], [ %sum, %measure ]
  ret i64 %result
}

define i32 @main() {
  %first = call i64 @length_plus(ptr null, i64 3)
  %second = call i64 @length_plus(ptr @text, i64 %first)
  %status = trunc i64 %second to i32
  ret i32 %status
}
