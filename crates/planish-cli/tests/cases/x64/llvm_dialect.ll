; Assembly as rustc passes it on: `//` starts a comment, and `.intel_syntax` alone means registers without `%`.
; targets: x86_64
; out: a//b 12
target triple = "x86_64-unknown-linux-gnu"
module asm ".intel_syntax"
module asm ".globl plus3, format"
module asm "plus3: lea eax, [rdi + 3] // the \22sum"
module asm "/* not // this"
module asm "   nor // this */ ret"
module asm ".section .rodata"
module asm "format: .asciz \22a//b %d\5Cn\22 // nor the first here"
module asm ".att_syntax"
@format = external hidden constant i8
declare hidden i32 @plus3(i32)
declare i32 @printf(ptr, ...)

define i32 @main() {
  %six = call i32 @plus3(i32 3)
  %twelve = call i32 asm inteldialect "add $0, $0 // doubles $0\0A", "=r,0,~{flags}"(i32 %six)
  call i32 (ptr, ...) @printf(ptr @format, i32 %twelve)
  ret i32 0
}
