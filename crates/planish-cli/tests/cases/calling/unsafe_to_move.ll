; A caller may load an argument early only if that cannot fault and nothing changes it first. What a callee does
; not write of its return slot stays as it was.
; out: 7 30 0 11 22
; out: 5 6 3

@alias = global ptr null
@five = constant [16 x i8] c"%d %d %d %d %d\0A\00"
@three = constant [10 x i8] c"%d %d %d\0A\00"
declare i32 @printf(ptr, ...)

define i32 @changed(ptr %pair) noinline {
  %other = load ptr, ptr @alias
  store i32 5, ptr %other
  %left = load i32, ptr %pair
  %at = getelementptr i8, ptr %pair, i64 4
  %right = load i32, ptr %at
  %sum = add i32 %left, %right
  ret i32 %sum
}

define i32 @guarded(ptr %pair, i1 %is_there) noinline {
  br i1 %is_there, label %read, label %done
read:
  %left = load i32, ptr %pair
  %at = getelementptr i8, ptr %pair, i64 4
  %right = load i32, ptr %at
  %sum = add i32 %left, %right
  ret i32 %sum
done:
  ret i32 0
}

define void @sometimes(ptr noalias sret([3 x i32]) %out, i1 %writes) noinline nounwind {
  br i1 %writes, label %write, label %done
write:
  store i32 5, ptr %out
  %at = getelementptr i8, ptr %out, i64 4
  store i32 6, ptr %at
  br label %done
done:
  ret void
}

define i32 @main(i32 %count) {
  %pair = alloca [2 x i32]
  %other = alloca [2 x i32]
  %out = alloca [3 x i32]
  %yes = icmp eq i32 %count, 1
  %no = icmp ne i32 %count, 1
  store [2 x i32] [i32 1, i32 2], ptr %pair
  store ptr %pair, ptr @alias
  %a = call i32 @changed(ptr %pair)
  store [2 x i32] [i32 10, i32 20], ptr %other
  %b = call i32 @guarded(ptr %other, i1 %yes)
  %c = call i32 @guarded(ptr null, i1 %no)
  store [3 x i32] [i32 11, i32 22, i32 3], ptr %out
  call void @sometimes(ptr sret([3 x i32]) %out, i1 %no)
  %old = load [3 x i32], ptr %out
  %d = extractvalue [3 x i32] %old, 0
  %e = extractvalue [3 x i32] %old, 1
  call i32 (ptr, ...) @printf(ptr @five, i32 %a, i32 %b, i32 %c, i32 %d, i32 %e)
  call void @sometimes(ptr sret([3 x i32]) %out, i1 %yes)
  %new = load [3 x i32], ptr %out
  %f = extractvalue [3 x i32] %new, 0
  %g = extractvalue [3 x i32] %new, 1
  %h = extractvalue [3 x i32] %new, 2
  call i32 (ptr, ...) @printf(ptr @three, i32 %f, i32 %g, i32 %h)
  ret i32 0
}
