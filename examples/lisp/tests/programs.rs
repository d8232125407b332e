//! Runs programs, under whichever collector was built.

use std::io::Write;
use std::process::{Command, Stdio};

/// What a program prints to both streams.
fn run(flags: &[&str], program: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_planish-lisp"));
    command.args(flags).arg("/dev/stdin").env("RUST_LOG", "off");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(program.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(i32::from(!output.stderr.is_empty())), "{output:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn the_tour_survives_collections() {
    let total = 2000 * 2047 + (0..2000).sum::<i32>();
    assert_eq!(run(&[], include_str!("../tour.lisp")), format!("42\n(10 11 12 13 14)\n(3 2 1)\n({total} . 16383)\n"));
}

#[test]
fn a_later_definition_is_for_later_code() {
    let program = "(define (f) 1) (define (g h) (+ (f) (h))) (define (f) 10) (print (cons (f) (g f)))";
    assert_eq!(run(&[], program), "(10 . 11)\n");
}

#[test]
fn an_object_that_does_not_escape_is_never_made() {
    let calls_allocator = |program| run(&["--asm"], program).contains("heap.allocate");
    assert!(calls_allocator("(define (f a b) (cons a b))"));
    assert!(!calls_allocator("(define (f a b) (cdr (cons a b)))"));
}

#[test]
fn mistakes_are_named() {
    for (program, message) in [
        ("(car 1)", "expected a pair"),
        ("(+ 1 nil)", "expected an integer"),
        ("((lambda (x) x))", "expected a function of 0 arguments"),
        ("(define (f x) x) (f)", "`f` takes 1 arguments"),
        ("(let ((x 1)) (lambda () (set! x 2)))", "`x` is not this function's own variable"),
        ("(print y", "a `(` is never closed"),
    ] {
        assert_eq!(run(&[], program), format!("error: {message}\n"));
    }
}

#[test]
fn the_tutorial_quotes_the_code_as_it_is() {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let code = squeezed(concat!(
        include_str!("../tour.lisp"),
        include_str!("../src/main.rs"),
        include_str!("../src/compiler.rs"),
        include_str!("../src/runtime.rs"),
        include_str!("../src/heap/copying.rs"),
    ));
    let blocks = include_str!("../../../docs/tutorial.md").split("```").skip(1).step_by(2);
    let quotes: Vec<_> = blocks.filter_map(|it| it.strip_prefix("rust\n").or(it.strip_prefix("lisp\n"))).collect();
    assert!(quotes.len() >= 5);
    quotes.iter().for_each(|quote| assert!(code.contains(&squeezed(quote)), "the code no longer has:\n{quote}"));
}
