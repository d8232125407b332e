; Must compile or give an error, not crash: a stack object in the collected address space.
; error: an `alloca` in another address space is not supported

declare void @use(ptr addrspace(1))

define void @on_stack() gc "statepoint-example" {
  %object = alloca [2 x i64], addrspace(1)
  call void @use(ptr addrspace(1) %object)
  call void @use(ptr addrspace(1) %object)
  ret void
}
