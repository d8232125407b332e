; A function that takes the place of an equal one keeps only the promises that both make.
; flags: -Os
; oracle: interpreter
; exit: 42
; ir: define internal i32 @small(
; ir-not: define internal i32 @any(

@three = global i32 3
@large = global i32 39
@also_three = global i32 3

define internal i32 @small(ptr noundef %unused, ptr %from) noinline {
  %number = load volatile i32, ptr %from, !range !0, !noundef !{}
  ret i32 %number
}

define internal i32 @any(ptr %unused, ptr %from) noinline {
  %number = load volatile i32, ptr %from
  ret i32 %number
}

define i32 @main() {
  %first = call i32 @small(ptr @three, ptr @three)
  %second = call i32 @any(ptr poison, ptr @large)
  %third = call i32 @small(ptr @large, ptr @also_three)
  %fourth = call i32 @any(ptr poison, ptr @three)
  %some = add i32 %first, %second
  %none = sub i32 %third, %fourth
  %sum = add i32 %some, %none
  ret i32 %sum
}

!0 = !{i32 0, i32 4}
