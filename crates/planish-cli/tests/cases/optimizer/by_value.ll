; An inlined callee changes its own copy of what is passed by value, and not the caller's.
; targets: x86_64
; exit: 67
; ir-not: call
define internal i32 @consume(ptr byval([6 x i32]) %own) {
  %old = load i32, ptr %own
  %new = add i32 %old, 7
  store i32 %new, ptr %own
  ret i32 %new
}

define i32 @main() {
  %original = alloca [6 x i32]
  store [6 x i32] [i32 30, i32 0, i32 0, i32 0, i32 0, i32 0], ptr %original
  %changed = call i32 @consume(ptr byval([6 x i32]) %original)
  %kept = load volatile i32, ptr %original
  %sum = add i32 %changed, %kept
  ret i32 %sum
}
