; Before LLVM 22, a lifetime could start through any pointer to the object.
; targets: x86_64
; exit: 3
@choose = global i1 true

define void @fill(ptr %p, i32 %x) noinline optnone {
  store i32 %x, ptr %p
  ret void
}

define i32 @main() {
  %a = alloca i32
  %b = alloca i32
  %c = alloca i32
  call void @llvm.lifetime.start.p0(i64 4, ptr %a)
  call void @fill(ptr %a, i32 0)
  call void @llvm.lifetime.end.p0(i64 4, ptr %a)
  %first = load volatile i1, ptr @choose
  %p = select i1 %first, ptr %a, ptr %c
  call void @llvm.lifetime.start.p0(i64 4, ptr %p)
  call void @llvm.lifetime.start.p0(i64 4, ptr %b)
  call void @fill(ptr %p, i32 1)
  call void @fill(ptr %b, i32 2)
  %x = load i32, ptr %p
  %y = load i32, ptr %b
  %sum = add i32 %x, %y
  ret i32 %sum
}
