; A function that restores nearly every register has none left to jump through.
; targets: aarch64 x86_64
; exit: 7
define weak preserve_mostcc i32 @seven() {
  ret i32 7
}

define weak ptr @choose() {
  ret ptr @seven
}

define weak preserve_mostcc i32 @forward() {
  %target = call ptr @choose()
  %result = tail call preserve_mostcc i32 %target()
  ret i32 %result
}

define i32 @main() {
  %result = call preserve_mostcc i32 @forward()
  ret i32 %result
}
