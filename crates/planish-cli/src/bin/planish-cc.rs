//! A stand-in for `cc`.

mod launcher;

fn main() -> std::process::ExitCode {
    launcher::launch("cc")
}
