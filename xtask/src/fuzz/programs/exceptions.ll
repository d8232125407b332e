@_ZTIi = external constant ptr
@_ZTIj = external constant ptr

declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64) nounwind
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr) nounwind
declare void @__cxa_end_catch() nounwind

; Throws the number, as an `int` if it is even and otherwise as an `unsigned`.
define internal void @throw_if(i1 %throws, i32 %number) {
b0:
  br i1 %throws, label %b1, label %b2
b1:
  %object = call ptr @__cxa_allocate_exception(i64 4)
  store i32 %number, ptr %object, align 4
  %is_odd = trunc i32 %number to i1
  %type = select i1 %is_odd, ptr @_ZTIj, ptr @_ZTIi
  call void @__cxa_throw(ptr %object, ptr %type, ptr null)
  unreachable
b2:
  ret void
}
