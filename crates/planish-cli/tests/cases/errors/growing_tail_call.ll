; error: a `tailcc` call with more stack arguments than its caller has
declare tailcc void @wide([12 x i64])

define tailcc void @narrow() {
  tail call tailcc void @wide([12 x i64] zeroinitializer)
  ret void
}
