; The older scheme is refused, with how to migrate.
; error: is not supported; give references the type `ptr addrspace(1)`

define void @old() gc "shadow-stack" {
  %root = alloca ptr
  call void @llvm.gcroot(ptr %root, ptr null)
  ret void
}
