//! A stand-in for `c++`.

mod launcher;

fn main() -> std::process::ExitCode {
    launcher::launch("c++")
}
