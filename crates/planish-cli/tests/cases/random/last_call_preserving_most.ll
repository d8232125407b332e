; A function that restores the argument registers on its way out cannot end in a jump to another.
; exit: 42
; targets: x86_64
@seen = global i32 0

define preserve_mostcc void @note(i32 %number) noinline {
  store volatile i32 %number, ptr @seen
  ret void
}

define preserve_mostcc void @note_twice(i32 %number) noinline {
  %twice = add i32 %number, %number
  tail call preserve_mostcc void @note(i32 %twice)
  ret void
}

define i32 @main() {
  store volatile i32 21, ptr @seen
  %number = load volatile i32, ptr @seen
  call preserve_mostcc void @note_twice(i32 %number)
  %seen = load volatile i32, ptr @seen
  ret i32 %seen
}
