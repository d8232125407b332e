; A phi names a predecessor once for each edge, and text spells its constant anew each time.
; exit: 9
@choice = global i32 2

define i32 @main() {
entry:
  %choice = load volatile i32, ptr @choice
  switch i32 %choice, label %other [ i32 1, label %join i32 2, label %join ]
other:
  br label %join
join:
  %wide = phi i128 [ 4, %entry ], [ 4, %entry ], [ 0, %other ]
  %vector = phi <2 x i32> [ splat (i32 5), %entry ], [ splat (i32 5), %entry ], [ zeroinitializer, %other ]
  %unused = phi i32 [ poison, %entry ], [ poison, %entry ], [ 0, %other ]
  %narrow = trunc i128 %wide to i32
  %lane = extractelement <2 x i32> %vector, i32 1
  %sum = add i32 %narrow, %lane
  ret i32 %sum
}
