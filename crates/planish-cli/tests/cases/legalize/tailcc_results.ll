; A `tailcc` tail call stays a jump whatever it returns: an odd width, several registers, or more than fits in them.
; exit: 42

define tailcc i35 @odd(i35 %sum, i32 %left) noinline {
  %is_done = icmp eq i32 %left, 0
  br i1 %is_done, label %done, label %again
again:
  %more = add i35 %sum, 1
  %fewer = sub i32 %left, 1
  %result = tail call tailcc i35 @odd(i35 %more, i32 %fewer)
  ret i35 %result
done:
  ret i35 %sum
}

define tailcc { i100, i7 } @pair(i32 %sum, i32 %left) noinline {
  %is_done = icmp eq i32 %left, 0
  br i1 %is_done, label %done, label %again
again:
  %more = add i32 %sum, 1
  %fewer = sub i32 %left, 1
  %result = tail call tailcc { i100, i7 } @pair(i32 %more, i32 %fewer)
  ret { i100, i7 } %result
done:
  %wide = zext i32 %sum to i100
  %both = insertvalue { i100, i7 } { i100 0, i7 5 }, i100 %wide, 0
  ret { i100, i7 } %both
}

define tailcc <64 x i64> @large(i64 %sum, i32 %left) noinline {
  %is_done = icmp eq i32 %left, 0
  br i1 %is_done, label %done, label %again
again:
  %more = add i64 %sum, 1
  %fewer = sub i32 %left, 1
  %result = tail call tailcc <64 x i64> @large(i64 %more, i32 %fewer)
  ret <64 x i64> %result
done:
  %lanes = insertelement <64 x i64> zeroinitializer, i64 %sum, i32 63
  ret <64 x i64> %lanes
}

define i32 @main() {
  %odd = call tailcc i35 @odd(i35 -999990, i32 1000000)
  %pair = call tailcc { i100, i7 } @pair(i32 -999988, i32 1000000)
  %large = call tailcc <64 x i64> @large(i64 -999985, i32 1000000)
  %wide = extractvalue { i100, i7 } %pair, 0
  %narrow = extractvalue { i100, i7 } %pair, 1
  %lane = extractelement <64 x i64> %large, i32 63
  %a = trunc i35 %odd to i32
  %b = trunc i100 %wide to i32
  %c = zext i7 %narrow to i32
  %d = trunc i64 %lane to i32
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %sum = add i32 %ab, %cd
  ret i32 %sum
}
