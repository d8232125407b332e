; error: `stackrealign` or `alignstack` with a frame whose size varies
declare void @use(ptr)

define void @f(i64 %size) "stackrealign" {
  %room = alloca i8, i64 %size
  call void @use(ptr %room)
  ret void
}
