//! `cargo planish`, which is also what its builds run for rustc and the linker.

mod launcher;

fn main() -> std::process::ExitCode {
    launcher::launch("cargo")
}
