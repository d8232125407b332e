//! Runs the commands and the examples of the README, the docs and `--help`, and follows their links.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::{Project, assert_has};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension() == Some("md".as_ref())).chain([root().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Runs each line that starts with one of our programs. An input that it names is made up, unless it is an example.
fn run_commands(script: &str) -> usize {
    let project = Project::new(&[]);
    project.run(&format!("ln -s '{}' examples", root().join("examples").display()));
    let commands: Vec<_> = script.lines().map(str::trim).filter(|line| line.starts_with("planish")).collect();
    for command in &commands {
        let words: Vec<_> = command.split(" #").next().unwrap().split_whitespace().collect();
        let inputs =
            words.windows(2).filter(|pair| !["-o", ">"].contains(&pair[0])).filter_map(|it| it[1].rsplit_once('.'));
        let inputs: Vec<_> =
            inputs.filter(|it| ["c", "cpp", "ll", "bc", "rs"].contains(&it.1) && !it.0.contains('/')).collect();
        let main = inputs.iter().position(|input| input.0 == "main").unwrap_or(0);
        for (position, (stem, extension)) in inputs.into_iter().enumerate() {
            let name = if position == main { "main".to_owned() } else { format!("f{position}") };
            let source = format!("int {name}() {{ return 0; }}");
            project.run(&match extension {
                "rs" => format!("echo 'fn main() {{}}' > {stem}.rs"),
                "ll" => format!("echo '{source}' | clang-22 -xc - -emit-llvm -S -o {stem}.ll"),
                "bc" => format!("echo '{source}' | clang-22 -xc - -emit-llvm -c -o {stem}.bc"),
                _ => format!("echo '{source}' > {stem}.{extension}"),
            });
        }
        project.run(command);
    }
    commands.len()
}

#[test]
fn the_commands_of_the_manual_work() {
    assert!(pages().iter().flat_map(|(_, page)| blocks(page, "sh")).map(run_commands).sum::<usize>() >= 10);
}

#[test]
fn the_examples_of_help_work() {
    for command in ["", "compile", "run", "explain", "show", "explore", "completions"] {
        let help = Project::new(&[]).run(&format!("planish {command} --help"));
        assert_has(&help, &["Usage:", "Examples:"]);
        assert!(run_commands(help.split_once("Examples:").unwrap().1) >= 2);
    }
}

#[test]
fn the_modules_of_the_manual_compile() {
    for (_, page) in pages() {
        blocks(&page, "llvm").for_each(|module| _ = Project::new(&[("a.ll", module)]).run("planish compile a.ll"));
    }
}

#[test]
fn links_lead_somewhere_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    for (path, page) in pages() {
        let prose = page.split("```").step_by(2).flat_map(|text| text.split('`').step_by(2));
        let links = prose.flat_map(|text| text.split("](").skip(1)).filter_map(|rest| rest.split([')', '#']).next());
        for link in links.filter(|link| !link.is_empty() && !link.contains("://")) {
            assert!(path.with_file_name(link).exists(), "{} links to {link}", path.display());
        }
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(name == "README.md" || readme.contains(&format!("(docs/{name})")), "the README lacks {name}");
    }
}
