; A call does more than its callee's attributes say, or is not the routine that its name suggests.
; ir: define void @target_state
; ir: call void @sets_mode
; ir: define void @deoptimizes
; ir: store i32 1
; ir: define ...@miscalled
; ir: call i64 @floor
declare void @sets_mode() nounwind willreturn memory(target_mem0: write)
declare i32 @pure() nounwind willreturn memory(none)
declare double @floor(double)

define void @target_state() {
  call void @sets_mode()
  ret void
}

define void @deoptimizes(ptr %p) {
  store i32 1, ptr %p
  %x = call i32 @pure() [ "deopt"() ]
  store i32 %x, ptr %p
  ret void
}

define i64 @miscalled(i64 %x) {
  %y = call i64 @floor(i64 %x)
  ret i64 %y
}
