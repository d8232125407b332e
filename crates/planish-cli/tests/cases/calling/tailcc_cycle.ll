; A cycle of `tailcc` tail calls needs no stack, whatever is inlined or merged.
; exit: 42

@next = global ptr @step
@kept = global ptr null

define tailcc i32 @step(i32 %left, i32 %sum) {
  %slot = alloca i32
  store volatile ptr %slot, ptr @kept
  %is_done = icmp eq i32 %left, 0
  br i1 %is_done, label %done, label %again
again:
  %is_odd = trunc i32 %left to i1
  br i1 %is_odd, label %odd, label %even
odd:
  %first = tail call tailcc i32 @count(i32 %left, i32 %sum, i32 1)
  ret i32 %first
even:
  %second = tail call tailcc i32 @count(i32 %left, i32 %sum, i32 3)
  ret i32 %second
done:
  %last = tail call tailcc i32 @finish(i32 %sum)
  ret i32 %last
}

define internal tailcc i32 @count(i32 %left, i32 %sum, i32 %by) {
  %fewer = sub i32 %left, 1
  %more = add i32 %sum, %by
  %target = load volatile ptr, ptr @next
  %result = tail call tailcc i32 %target(i32 %fewer, i32 %more)
  ret i32 %result
}

define internal tailcc i32 @finish(i32 %sum) {
  %rest = sub i32 %sum, 3999958
  ret i32 %rest
}

define i32 @main() {
  %result = call tailcc i32 @count(i32 2000001, i32 0, i32 0)
  ret i32 %result
}
