//! Branches that do not reach, in functions that are too long to keep as files.

#[expect(dead_code)]
mod common;

use common::Project;

/// A loop whose tests of a bit, of zero and of order each skip `stores` stores, as does the branch that repeats it.
fn program(stores: usize) -> String {
    let tests = [("and i32 %turn, 1", "eq"), ("add i32 %turn, -2", "ne"), ("add i32 %turn, -1", "slt")];
    let mut text = String::from("@cells = global [2 x i8] zeroinitializer\n");
    text += "define i32 @walk(ptr %cell, i32 %turns) noinline {\nentry:\n  br label %head\nhead:\n";
    text += "  %turn = phi i32 [0, %entry], [%next, %after2]\n  %sum0 = phi i32 [0, %entry], [%sum3, %after2]\n  br label %start\nstart:\n";
    let mut before = "start".to_owned();
    for (number, (operation, condition)) in tests.into_iter().enumerate() {
        text += &format!(
            "  %value{number} = {operation}\n  %test{number} = icmp {condition} i32 %value{number}, 0
  br i1 %test{number}, label %long{number}, label %after{number}\nlong{number}:\n"
        );
        text += &"  store volatile i8 0, ptr %cell\n".repeat(if number == 0 { stores } else { stores.min(9000) });
        text += &format!(
            "  %more{number} = add i32 %sum{number}, {}\n  br label %after{number}\nafter{number}:
  %sum{} = phi i32 [%sum{number}, %{before}], [%more{number}, %long{number}]\n",
            [1, 10, 50][number],
            number + 1
        );
        before = format!("after{number}");
    }
    text + "  %next = add i32 %turn, 1\n  %again = icmp slt i32 %next, %turns\n  br i1 %again, label %head, label %end
end:\n  ret i32 %sum3\n}
define i32 @main(i32 %count) {\n  %turns = add i32 %count, 3\n  %sum = call i32 @walk(ptr @cells, i32 %turns)\n  ret i32 %sum\n}\n"
}

fn check(target: &str, run: &str) {
    // These pass the reach of a compressed branch, of a branch on RISC-V, of one on a bit, and of every short one.
    for stores in [100, 1100, 9000, 270_000] {
        let script = format!("planish compile -O1 --target {target} a.ll; status=0; {run} || status=$?; echo $status");
        assert_eq!(Project::new(&[("a.ll", &program(stores))]).run(&script), "82\n", "with {stores} stores");
    }
}

#[test]
fn aarch64() {
    check("aarch64-linux-gnu", "aarch64-linux-gnu-gcc -static a.o; qemu-aarch64 a.out");
}

#[test]
fn riscv64() {
    check("riscv64-linux-gnu", "riscv64-linux-gnu-gcc -static a.o; qemu-riscv64 a.out");
}

#[test]
fn mrisc32() {
    check("mrisc32", "planish run --target mrisc32 a.o");
}
