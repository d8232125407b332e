; Patterns that must stay single instructions.
; targets: x86_64
; exit: 29
target triple = "x86_64-unknown-linux-gnu"

; asm: element:
; asm: movl 12(%rdi,%rsi,4), %eax
define i32 @element(ptr %array, i64 %index) noinline {
  %next = add i64 %index, 3
  %at = getelementptr i32, ptr %array, i64 %next
  %value = load i32, ptr %at
  ret i32 %value
}

; asm: bump:
; asm: addl %esi, 4(%rdi)
define void @bump(ptr %pair, i32 %amount) noinline {
  %at = getelementptr i8, ptr %pair, i64 4
  %old = load i32, ptr %at
  %new = add i32 %old, %amount
  store i32 %new, ptr %at
  ret void
}

; asm: both:
; asm: divl
; asm-not: divl
; asm: retq
define i32 @both(i32 %a, i32 %b) noinline {
  %quotient = udiv i32 %a, %b
  %remainder = urem i32 %a, %b
  %sum = xor i32 %quotient, %remainder
  ret i32 %sum
}

; asm: wide_sum:
; asm: addq
; asm-not: set
; asm: adcq
define i128 @wide_sum(i128 %a, i128 %b) noinline {
  %sum = add i128 %a, %b
  ret i128 %sum
}

; asm: onward:
; asm-not: push
; asm: jmp both
define i32 @onward(i32 %a) noinline {
  %result = tail call i32 @both(i32 %a, i32 5)
  ret i32 %result
}

@table = global [5 x i32] [i32 0, i32 1, i32 2, i32 3, i32 4]

define i32 @main() {
  call void @bump(ptr getelementptr (i32, ptr @table, i64 3), i32 20)
  %element = call i32 @element(ptr @table, i64 1)
  %divided = call i32 @onward(i32 21)
  %sum = call i128 @wide_sum(i128 18446744073709551615, i128 1)
  %high = lshr i128 %sum, 64
  %carry = trunc i128 %high to i32
  %product = mul i32 %divided, %carry
  %result = add i32 %element, %product
  ret i32 %result
}
