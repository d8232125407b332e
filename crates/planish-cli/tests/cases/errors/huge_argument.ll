; error: in function `f`: a stack frame of 1 GiB or more is not supported
declare void @take(ptr)
define void @f(ptr %p) {
  call void @take(ptr byval([100000000000 x i8]) %p)
  ret void
}
