; error: `preserve_allcc` with AVX
define preserve_allcc void @f() "target-features"="+avx" {
  ret void
}
