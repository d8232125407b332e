; Draws the Mandelbrot set: planish run examples/mandelbrot.ll

@shades = private constant [10 x i8] c" .:-=+*#%@"

declare i32 @putchar(i32)

; How many steps of z = z * z + c stay near the origin, up to 99.
define internal i32 @steps(double %cx, double %cy) {
entry:
  br label %loop
loop:
  %n = phi i32 [ 0, %entry ], [ %next, %step ]
  %x = phi double [ 0.0, %entry ], [ %new_x, %step ]
  %y = phi double [ 0.0, %entry ], [ %new_y, %step ]
  %xx = fmul double %x, %x
  %yy = fmul double %y, %y
  %distance = fadd double %xx, %yy
  %is_far = fcmp ogt double %distance, 4.0
  %is_last = icmp eq i32 %n, 99
  %is_done = or i1 %is_far, %is_last
  br i1 %is_done, label %done, label %step
step:
  %real = fsub double %xx, %yy
  %new_x = fadd double %real, %cx
  %xy = fmul double %x, %y
  %imaginary = fadd double %xy, %xy
  %new_y = fadd double %imaginary, %cy
  %next = add nsw i32 %n, 1
  br label %loop
done:
  ret i32 %n
}

define internal double @scale(i32 %position, double %step, double %first) {
  %real = sitofp i32 %position to double
  %offset = fmul double %real, %step
  %result = fadd double %offset, %first
  ret double %result
}

define i32 @main() {
entry:
  br label %row
row:
  %r = phi i32 [ 0, %entry ], [ %next_r, %row_end ]
  %cy = call double @scale(i32 %r, double 0.09375, double -1.125)
  br label %column
column:
  %c = phi i32 [ 0, %row ], [ %next_c, %column ]
  %cx = call double @scale(i32 %c, double 0.0390625, double -2.125)
  %n = call i32 @steps(double %cx, double %cy)
  %third = udiv i32 %n, 3
  %shade = call i32 @llvm.umin.i32(i32 %third, i32 9)
  %place = getelementptr i8, ptr @shades, i32 %shade
  %byte = load i8, ptr %place
  %character = zext i8 %byte to i32
  call i32 @putchar(i32 %character)
  %next_c = add nsw i32 %c, 1
  %has_columns = icmp slt i32 %next_c, 72
  br i1 %has_columns, label %column, label %row_end
row_end:
  call i32 @putchar(i32 10)
  %next_r = add nsw i32 %r, 1
  %has_rows = icmp slt i32 %next_r, 25
  br i1 %has_rows, label %row, label %end
end:
  ret i32 0
}
