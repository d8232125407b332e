; What only programs with the C and C++ libraries use.
@_ZTIi = external constant ptr
@_ZTIj = external constant ptr

declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64) nounwind
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr) nounwind
declare void @__cxa_end_catch() nounwind
declare i32 @_setjmp(ptr) nounwind returns_twice
declare void @longjmp(ptr, i32) nounwind noreturn
declare noalias ptr @malloc(i64)
declare noalias ptr @calloc(i64, i64)
declare ptr @realloc(ptr, i64)
declare void @free(ptr)
declare nonnull ptr @_Znwm(i64) nobuiltin
declare void @_ZdlPv(ptr) nobuiltin nounwind
declare i32 @memcmp(ptr, ptr, i64)
declare i32 @bcmp(ptr, ptr, i64)
declare ptr @memchr(ptr, i32, i64)
declare ptr @memmove(ptr, ptr, i64)
declare ptr @memset(ptr, i32, i64)
declare i64 @strlen(ptr)
declare i32 @strcmp(ptr, ptr)
declare ptr @strcpy(ptr, ptr)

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

define internal void @jump_if(i1 %jumps, ptr %buffer) {
b0:
  br i1 %jumps, label %b1, label %b2
b1:
  call void @longjmp(ptr %buffer, i32 1)
  unreachable
b2:
  ret void
}

; Frees an object, and gives its first word.
define weak i64 @consume(ptr %object) nounwind {
b0:
  %word = load i64, ptr %object, align 8
  call void @free(ptr %object)
  ret i64 %word
}
