; A constant of all ones is not the position of the highest bit.
; targets: x86_64
; exit: 194
define weak i64 @complement_of_count(i64 %x) {
  %count = call i64 @llvm.ctlz.i64(i64 %x, i1 true)
  %complement = xor i64 %count, -1
  ret i64 %complement
}

define i32 @main() {
  %complement = call i64 @complement_of_count(i64 5)
  %status = trunc i64 %complement to i32
  ret i32 %status
}
