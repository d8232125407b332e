; A last call that is not marked `tail` need not be a jump, so it may have more stack arguments than its caller.
; exit: 11
define weak tailcc i32 @many(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h, i32 %i, i32 %j) {
  %sum = add i32 %a, %j
  ret i32 %sum
}

define weak tailcc i32 @few(i32 %a) {
  %sum = call tailcc i32 @many(i32 %a, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10)
  ret i32 %sum
}

define i32 @main() {
  %sum = call tailcc i32 @few(i32 1)
  ret i32 %sum
}
