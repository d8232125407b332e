; A buffer keeps its stack protector: its function is inlined only into a caller that has as strong a one.
; ir: define void @guarded
; ir-not: call void @fill
; ir: define void @unguarded
; ir: call void @fill
declare void @read_into(ptr)

define internal void @fill() sspstrong {
  %buffer = alloca [64 x i8]
  call void @read_into(ptr %buffer)
  ret void
}

define void @guarded() sspstrong {
  call void @fill()
  ret void
}

define void @unguarded() {
  call void @fill()
  ret void
}
