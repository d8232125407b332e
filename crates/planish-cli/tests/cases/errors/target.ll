; error: target.ll: the target `x86_64-apple-macosx14.0.0` is not supported
target triple = "x86_64-apple-macosx14.0.0"
