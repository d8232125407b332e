; error: in function `f`: two operands of inline assembly need the same register
define void @f(i64 %x, i64 %y) {
  call void asm sideeffect "nop", "{ax},{ax}"(i64 %x, i64 %y)
  ret void
}
