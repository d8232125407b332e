; A kernel's code must not touch the vector registers, and ours would.
; error: in function `f`: code without SSE2, or with soft float, is not supported
define void @f() "target-features"="+sse2,-sse2" {
  ret void
}
