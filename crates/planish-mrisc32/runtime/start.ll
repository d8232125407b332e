; What runs before and after `main`. The addresses from 0xffff0000 up are the simulator's host calls.
target triple = "mrisc32"

@__init_array_start = external global ptr
@__init_array_end = external global ptr
@__fini_array_start = external global ptr
@__fini_array_end = external global ptr

declare i32 @main(i32, ptr)
declare extern_weak void @exit(i32)
declare void @llvm.memcpy.inline.p0.p0.i32(ptr, ptr, i32, i1)

define void @_start() noreturn nounwind {
entry:
  ; The host's list of arguments lacks the null at its end.
  %count = load i32, ptr inttoptr (i32 u0xfff00000 to ptr)
  %room = add i32 %count, 1
  %arguments = alloca ptr, i32 %room
  %bytes = mul i32 %count, 4
  call void @llvm.memcpy.inline.p0.p0.i32(ptr align 4 %arguments, ptr align 4 inttoptr (i32 u0xfff00004 to ptr), i32 %bytes, i1 false)
  %last = getelementptr ptr, ptr %arguments, i32 %count
  store ptr null, ptr %last
  call void @call_each(ptr @__init_array_start, ptr @__init_array_end, i32 0, i32 1)
  %status = call i32 @main(i32 %count, ptr %arguments)
  %has_library = icmp ne ptr @exit, null
  %leave = select i1 %has_library, ptr @exit, ptr @__finish
  call void %leave(i32 %status)
  unreachable
}

define void @__finish(i32 %status) nounwind {
  call void @call_each(ptr @__fini_array_end, ptr @__fini_array_start, i32 -1, i32 -1)
  call void inttoptr (i32 u0xffff0000 to ptr)(i32 %status)
  ; The simulator runs one more instruction, which this makes harmless.
  call void @llvm.trap()
  unreachable
}

declare void @llvm.trap()

; Calls the function at `offset` from each entry between `from` and `to`.
define internal void @call_each(ptr %from, ptr %to, i32 %offset, i32 %step) noinline nounwind {
entry:
  br label %test
test:
  %at = phi ptr [ %from, %entry ], [ %next, %call ]
  %is_done = icmp eq ptr %at, %to
  br i1 %is_done, label %done, label %call
call:
  %place = getelementptr ptr, ptr %at, i32 %offset
  %function = load ptr, ptr %place
  call void %function()
  %next = getelementptr ptr, ptr %at, i32 %step
  br label %test
done:
  ret void
}
