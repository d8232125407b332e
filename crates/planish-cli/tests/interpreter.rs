//! The interpreter stops at each kind of undefined behaviour.

mod common;

use common::{Project, assert_has};

#[test]
fn reports_undefined_behaviour() {
    for (body, expected) in [
        ("int a[2] = {0}; return a[argc + 1];", "a read of 4 bytes at offset 8 of an object of 8"),
        ("static char a[3], b[3]; return a[argc + 2] + b[0];", "a read of 1 bytes at offset 3 of an object of 3"),
        ("int *p = malloc(4); free(p); return *p;", "a read of memory that no longer exists"),
        ("int *p = malloc(4); free(p); free(p);", "not a live allocation"),
        ("int *p; { int x; p = &x; } *p = 1;", "a write to a local outside its lifetime"),
        ("char *p = \"text\"; *p = 0;", "a write to a constant"),
        ("return *(int *)((char *)malloc(8) + argc);", "not aligned to 4"),
        ("if (argc + 2147483647 > 0) abort();", "a branch's condition is poison"),
        ("return 1 / (argc - 1);", "a division by zero"),
        ("return *(int *)(argc - 1L);", "at the address 0x0"),
    ] {
        let project =
            Project::new(&[("a.c", &format!("#include <stdlib.h>\nint main(int argc, char **argv) {{ {body} }}"))]);
        project.run("clang-22 -w -O1 -Xclang -disable-llvm-passes -emit-llvm -c a.c");
        let messages = project.run("planish run --interpret -O0 a.bc 2>&1 || echo status $?");
        assert_has(&messages, &["a.bc: in function `main`: undefined behaviour: ", expected, "status 1"]);
    }
}
