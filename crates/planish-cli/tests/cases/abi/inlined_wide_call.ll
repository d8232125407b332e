; A call keeps its convention, though the function that makes it is called from one with wider registers.
; targets: x86_64
; exit: 8
define i32 @last(<8 x i32> %vector) noinline {
  %lane = extractelement <8 x i32> %vector, i32 7
  ret i32 %lane
}

define i32 @narrow(ptr %address) {
  %vector = load volatile <8 x i32>, ptr %address, align 4
  %lane = call i32 @last(<8 x i32> %vector)
  ret i32 %lane
}

@lanes = global <8 x i32> <i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8>

define i32 @main() "target-features"="+avx2" {
  %lane = call i32 @narrow(ptr @lanes)
  ret i32 %lane
}
