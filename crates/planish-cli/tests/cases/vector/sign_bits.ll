; A search of 16 bytes, as Rust's hash tables spell it: the lanes that compare equal go straight into the bit mask.
; exit: 34
; ir-not: lshr
; ir-not: icmp slt
@bytes = global <16 x i8> <i8 1, i8 7, i8 -1, i8 3, i8 0, i8 7, i8 2, i8 2, i8 2, i8 2, i8 2, i8 2, i8 2, i8 2, i8 2, i8 -7>

define i32 @main() {
  %bytes = load <16 x i8>, ptr @bytes
  %equal = icmp eq <16 x i8> %bytes, splat (i8 7)
  %lanes = sext <16 x i1> %equal to <16 x i8>
  %negative = icmp slt <16 x i8> %lanes, zeroinitializer
  %again = sext <16 x i1> %negative to <16 x i8>
  %signs = lshr <16 x i8> %again, splat (i8 7)
  %bits = trunc <16 x i8> %signs to <16 x i1>
  %mask = bitcast <16 x i1> %bits to i16
  %result = zext i16 %mask to i32
  ret i32 %result
}
