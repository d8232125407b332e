; What the module's assembly names may be read and written there, whatever the IR does with it.
; exit: 42
; targets: x86_64
module asm ".text"
module asm "bump: addl $20, count.1(%rip)"
module asm "  addl $20, .Lhidden(%rip)"
module asm "  ret"

@count.1 = internal global i32 1
@hidden = private global i32 1

declare dso_local void @bump()

define i32 @main() {
  call void @bump()
  %a = load i32, ptr @count.1
  %b = load i32, ptr @hidden
  %sum = add i32 %a, %b
  ret i32 %sum
}
