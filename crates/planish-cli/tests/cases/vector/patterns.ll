; Common operations take the one or two instructions that are meant for them.
; asm: widen:
; asm: punpckhbw
; asm-not: ps
; asm: narrow:
; asm: packssdw
; asm: find:
; asm: pcmpeqb
; asm: pmovmskb
; asm-not: sh
; asm: clamp:
; asm: minps
; asm: product:
; asm: pmuludq
; asm-not: pmuludq
; asm: pair:
; asm: movsd (%rdi)
; asm: addps
; asm: movsd ...(%rdi)
; asm-not: %rsp

define <8 x i16> @widen(<16 x i8> %x) {
  %high = shufflevector <16 x i8> %x, <16 x i8> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %wide = zext <8 x i8> %high to <8 x i16>
  ret <8 x i16> %wide
}

define <8 x i16> @narrow(<8 x i32> %x, <8 x i32> %y) {
  %less = icmp slt <8 x i32> %x, %y
  %mask = sext <8 x i1> %less to <8 x i16>
  ret <8 x i16> %mask
}

define i16 @find(<16 x i8> %x, <16 x i8> %y) {
  %same = icmp eq <16 x i8> %x, %y
  %bits = bitcast <16 x i1> %same to i16
  ret i16 %bits
}

define <4 x float> @clamp(<4 x float> %x, <4 x float> %y) {
  %less = fcmp olt <4 x float> %x, %y
  %least = select <4 x i1> %less, <4 x float> %x, <4 x float> %y
  ret <4 x float> %least
}

define <2 x i64> @product(<2 x i64> %x, <2 x i64> %y) {
  %low = and <2 x i64> %x, splat (i64 4294967295)
  %high = lshr <2 x i64> %y, splat (i64 32)
  %product = mul <2 x i64> %low, %high
  ret <2 x i64> %product
}

define void @pair(ptr %place, <2 x float> %step) {
  %old = load <2 x float>, ptr %place
  %new = fadd <2 x float> %old, %step
  store <2 x float> %new, ptr %place
  ret void
}
