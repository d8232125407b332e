//! What the comments of a test file ask for.
//!
//! A directive is a line that starts with `;` or `//`, then one of these words and a colon:
//!
//! | Word | Meaning |
//! | --- | --- |
//! | `out` | The next line of standard output. The program is run. |
//! | `exit` | Its exit status, by default 0. The program is run. |
//! | `oracle` | With the value `clang`: it must print what clang's build prints, and exit as that does. With `interpreter`: it must do what its unoptimized IR does when interpreted, and so must its optimized IR. |
//! | `error` | Compiling fails with status 1 and a message that matches. |
//! | `ir`, `asm`, `elf` | A pattern in the `-O2` IR, assembly, or `readelf` listing, on a line after the last match. |
//! | `ir-not`, `asm-not`, `elf-not` | A pattern that is absent between the matches before and after it. |
//! | `flags` | Flags for Planish. With several such lines, the test is repeated for each. |
//! | `clang` | Flags for clang, as the front end of a `.c` or `.cpp` file. |
//! | `link` | Flags for the linker. Such a program is not run in memory. |
//! | `targets` | The architectures that it is for. By default that is x86-64, and AArch64 and RISC-V too if it is run. Patterns are for the first alone. |
//! | `peer` | A file in the folder `peers` beside the test, which clang compiles and which is linked in. |
//!
//! In a pattern, `...` matches anything on the line, and all runs of white space are alike.

use crate::target::Target;

#[derive(Default)]
pub struct Expectations {
    pub output: Option<String>,
    pub status: Option<i32>,
    pub has_oracle: bool,
    pub is_interpreted: bool,
    pub error: Option<String>,
    pub ir: Patterns,
    pub assembly: Patterns,
    pub elf: Patterns,
    pub flag_sets: Vec<Vec<String>>,
    pub clang_flags: Vec<String>,
    pub link_flags: Vec<String>,
    pub peers: Vec<String>,
    pub targets: Vec<Target>,
}

impl Expectations {
    pub fn parse(text: &str) -> Result<Expectations, String> {
        let mut all = Expectations::default();
        for line in text.lines().map(str::trim_start) {
            let Some(comment) = line.strip_prefix("; ").or(line.strip_prefix("// ")) else { continue };
            let Some((word, value)) = comment.split_once(':') else { continue };
            let value = value.strip_prefix(' ').unwrap_or(value);
            let words = value.split_whitespace().map(str::to_owned);
            let pattern = (!word.ends_with("-not"), value.to_owned());
            match word {
                "out" => all.output.get_or_insert_default().extend([value, "\n"]),
                "exit" => all.status = Some(value.parse().map_err(|_| format!("`{value}` is no exit status"))?),
                "oracle" if value == "clang" => all.has_oracle = true,
                "oracle" if value == "interpreter" => all.is_interpreted = true,
                "error" => all.error = Some(value.to_owned()),
                "ir" | "ir-not" => all.ir.0.push(pattern),
                "asm" | "asm-not" => all.assembly.0.push(pattern),
                "elf" | "elf-not" => all.elf.0.push(pattern),
                "flags" => all.flag_sets.push(words.collect()),
                "clang" => all.clang_flags.extend(words),
                "link" => all.link_flags.extend(words),
                "targets" => {
                    let known = |name: String| {
                        Target::ALL.into_iter().find(|target| target.0 == name).ok_or(format!("`{name}` is no target"))
                    };
                    all.targets = words.map(known).collect::<Result<_, _>>()?;
                }
                "peer" => all.peers.extend(words),
                _ => {}
            }
        }
        if !all.runs() && all.error.is_none() && [&all.ir, &all.assembly, &all.elf].iter().all(|list| list.is_empty()) {
            return Err("the file expects nothing".to_owned());
        }
        if all.flag_sets.is_empty() {
            all.flag_sets.push(Vec::new());
        }
        if all.targets.is_empty() {
            all.targets = if all.runs() { Target::ALL.into() } else { vec![Target::HOST] };
        }
        Ok(all)
    }

    pub fn runs(&self) -> bool {
        self.output.is_some() || self.status.is_some() || self.has_oracle || self.is_interpreted
    }
}

/// Each pattern in order, with whether it must be there.
#[derive(Default)]
pub struct Patterns(Vec<(bool, String)>);

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check(&self, text: &str) -> Result<(), String> {
        let lines: Vec<&str> = text.lines().collect();
        let mut rest = &lines[..];
        for group in self.0.split_inclusive(|&(is_wanted, _)| is_wanted) {
            let end = match group.last() {
                Some((true, pattern)) => {
                    let found = rest.iter().position(|line| matches(pattern, line));
                    found.ok_or_else(|| format!("`{pattern}` is missing from:\n{}", rest.join("\n")))?
                }
                _ => rest.len(),
            };
            for (_, pattern) in group.iter().filter(|&(is_wanted, _)| !is_wanted) {
                if rest[..end].iter().any(|line| matches(pattern, line)) {
                    return Err(format!("`{pattern}` should be absent from:\n{}", rest[..end].join("\n")));
                }
            }
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        Ok(())
    }
}

pub fn matches(pattern: &str, line: &str) -> bool {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = squeeze(line);
    squeeze(pattern).split("...").try_fold(&*line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}
