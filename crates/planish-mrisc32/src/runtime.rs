//! What a C or C++ program needs around it: a front end's flags, headers, start-up code and a library.

/// Makes clang describe a program for this machine, by way of the closest target that it has.
pub const CLANG_FLAGS: &str = "--target=csky-unknown-elf -Xclang -fwchar-type=int -Xclang -fno-signed-wchar -nostdlibinc \
    -fno-exceptions -fno-rtti -fno-threadsafe-statics \
    -U__csky__ -U__CSKY__ -U__cskyabi__ -U__CSKYABI__ -U__cskyLE__ -U__CSKYLE__ -U__cskyle__ -U__ck810__ -U__CK810__ \
    -D__MRISC32__ -D__MRISC32_HARD_FLOAT__ -D__MRISC32_DIV__ -D__MRISC32_SATURATING_OPS__";

/// LLVM IR that defines `_start`.
pub const START: &str = include_str!("../runtime/start.ll");

/// The declarations of the library, which each of [`HEADER_NAMES`] has all of.
pub const HEADER: &str = include_str!("../runtime/library.h");
pub const HEADER_NAMES: [&str; 5] = ["assert.h", "math.h", "stdio.h", "stdlib.h", "string.h"];

/// The library, as one freestanding C file.
pub const LIBRARY: &str = concat!(
    include_str!("../runtime/arithmetic.c"),
    include_str!("../runtime/library.c"),
    include_str!("../runtime/print.c")
);
