define i256 @their_difference(i64 %scale, i256 %left, i200 %right) {
  %wide = zext i200 %right to i256
  %factor = zext i64 %scale to i256
  %scaled = mul i256 %wide, %factor
  %difference = sub i256 %left, %scaled
  ret i256 %difference
}

define i64 @their_call(ptr %function, i256 %left) {
  %result = tail call i64 %function(i256 %left, i256 u0x500000000000000000000000000000000000000000000000000)
  ret i64 %result
}
