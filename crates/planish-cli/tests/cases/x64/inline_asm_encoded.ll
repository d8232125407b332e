; Statements that are encoded without the system's assembler, in both dialects.
; targets: x86_64
; out: 14 2 67305985
target triple = "x86_64-unknown-linux-gnu"
@format = private constant [12 x i8] c"%ld %ld %d\0A\00"
declare i32 @printf(ptr, ...)

define i32 @main() {
  call void asm sideeffect "pause; .p2align 4\0A nop # comment", "~{memory}"()
  %both = call { i64, i64 } asm inteldialect "div ${2:q}", "=&{dx},=&{ax},r,0,1,~{flags}"(i64 7, i64 0, i64 100)
  %remainder = extractvalue { i64, i64 } %both, 0
  %quotient = extractvalue { i64, i64 } %both, 1
  %swapped = call i32 asm "bswapl $0 /* $0 */", "=r,0"(i32 16909060)
  call i32 (ptr, ...) @printf(ptr @format, i64 %quotient, i64 %remainder, i32 %swapped)
  ret i32 0
}
