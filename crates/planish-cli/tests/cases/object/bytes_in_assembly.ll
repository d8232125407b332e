; A string in assembly keeps its bytes, even if they are not UTF-8.
; targets: x86_64
; exit: 233
module asm ".data; letter: .ascii \22\E9\22; .text"
@letter = external hidden global i8

define i32 @main() {
  %byte = load i8, ptr @letter
  %status = zext i8 %byte to i32
  ret i32 %status
}
