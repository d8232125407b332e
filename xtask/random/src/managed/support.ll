declare void @gc_poll_slow()
declare ptr addrspace(1) @gc_alloc_slow(i64)
declare i32 @printf(ptr, ...)
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
@_ZTIl = external constant ptr
@format = private constant [12 x i8] c"%lu %016lx\0A\00"

define internal ptr addrspace(1) @gc.alloc(i64 %bytes, i64 %header) {
entry:
  %object = call ptr addrspace(1) @gc_alloc_slow(i64 %bytes)
  store i64 %header, ptr addrspace(1) %object
  ret ptr addrspace(1) %object
}

define internal void @gc.safepoint_poll() {
entry:
  call void @gc_poll_slow()
  ret void
}

define void @maybe_throw(i64 %x) noinline gc "statepoint-example" {
entry:
  call void @gc_poll_slow()
  %bit = and i64 %x, 4
  %fails = icmp eq i64 %bit, 0
  br i1 %fails, label %throw, label %done
throw:
  %exception = call ptr @__cxa_allocate_exception(i64 8)
  call void @__cxa_throw(ptr %exception, ptr @_ZTIl, ptr null)
  unreachable
done:
  ret void
}

define void @swap_in(ptr %cells) noinline gc "statepoint-example" {
entry:
  %second = getelementptr { ptr addrspace(1), i64, ptr addrspace(1) }, ptr %cells, i64 0, i32 2
  %old = load ptr addrspace(1), ptr %cells
  call void @gc_poll_slow()
  %other = load ptr addrspace(1), ptr %second
  store ptr addrspace(1) %old, ptr %second
  store ptr addrspace(1) %other, ptr %cells
  call void @gc_poll_slow()
  ret void
}

define i64 @by_value(ptr byval({ ptr addrspace(1), i64, ptr addrspace(1) }) %cells) noinline gc "statepoint-example" {
entry:
  call void @gc_poll_slow()
  %object = load ptr addrspace(1), ptr %cells
  %at = getelementptr i8, ptr addrspace(1) %object, i64 32
  %word = load i64, ptr addrspace(1) %at
  ret i64 %word
}

define i64 @variadic(i64 %x, ...) noinline {
entry:
  call void @gc_poll_slow()
  ret i64 %x
}
