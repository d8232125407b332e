//! Every form in the tables of AArch64 and RISC-V, with random operands, is the word that `llvm-mc` makes of its text.
//!
//! Operands are found without knowing their layout: a bit belongs to one if flipping it changes the text. Some choices
//! of them mean nothing, so a line may be rejected, as long as others of its form are not.

use std::collections::HashSet;
use std::process::Command;

use planish_codegen::risc::Form;
use planish_object::Piece;

const SAMPLES_PER_FORM: usize = 96;

struct Table {
    flags: &'static [&'static str],
    forms: &'static [&'static Form],
    spell: fn(&Form, u32, &[Piece]) -> Vec<Piece>,
    /// What a form's symbol is spelled as, so that it adds no bits to the word.
    symbol: fn(&Form) -> &'static str,
    /// Adds the bits that the text does not show, because others imply them. Gives `None` for a word that is
    /// not of this form at all.
    complete: fn(&Form, u32) -> Option<u32>,
    bytes: fn(&Form, u32) -> Vec<u8>,
}

impl Table {
    /// `None` if the operands contradict each other.
    fn text(&self, form: &Form, word: u32) -> Option<String> {
        let pieces = std::panic::catch_unwind(|| (self.spell)(form, word, &[Piece::Text((self.symbol)(form).into())]));
        Some(
            pieces
                .ok()?
                .into_iter()
                .filter_map(|piece| if let Piece::Text(text) = piece { Some(text) } else { None })
                .collect(),
        )
    }

    fn sample(&self, form: &Form, random: &mut impl FnMut() -> u32) -> Option<(u32, String)> {
        let is_shown =
            |word: u32, bit: u32| form.bits & bit == 0 && self.text(form, word ^ bit) != self.text(form, word);
        // Sparse words have the small offsets that special encodings are for.
        let chosen = random() & if random() & 1 == 0 { random() } else { u32::MAX };
        let bits = || (0..32).rev().map(|position| 1 << position);
        let word = bits()
            .filter(|bit| chosen & bit != 0)
            .fold(form.bits, |word, bit| if is_shown(word, bit) { word | bit } else { word });
        let word = bits().fold(word, |word, bit| if is_shown(word, bit) { word } else { word & !bit | form.bits });
        Some(((self.complete)(form, word)?, self.text(form, word)?))
    }

    /// The bytes of each line, unless it is rejected.
    fn assemble(&self, lines: &[&str]) -> Vec<Option<Vec<u8>>> {
        let source = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&source, lines.join("\n") + "\n").unwrap();
        let output =
            Command::new("llvm-mc-22").args(self.flags).arg("--show-encoding").arg(source.path()).output().unwrap();
        let [listing, messages] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let errors = messages.lines().filter(|line| line.contains(": error: "));
        let rejected: HashSet<usize> = errors.map(|line| line.split(':').nth(1).unwrap().parse().unwrap()).collect();
        let mut encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")).map(|(_, bytes)| {
            let bytes = bytes.trim_end_matches(']').split(',');
            bytes.map(|byte| u8::from_str_radix(byte.trim_start_matches("0x"), 16).unwrap()).collect()
        });
        let all =
            (1..=lines.len()).map(|number| (!rejected.contains(&number)).then(|| encodings.next().unwrap())).collect();
        assert_eq!(encodings.next(), None, "a line became several instructions");
        all
    }

    fn check(&self) {
        let mut state = 0x9e37_79b9_7f4a_7c15_u64;
        let mut random = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 32) as u32
        };
        let forms = self.forms.iter().flat_map(|&form| [form; SAMPLES_PER_FORM]);
        let samples: Vec<_> = forms.filter_map(|form| Some((form, self.sample(form, &mut random)?))).collect();
        let lines: Vec<&str> = samples.iter().map(|(_, (_, text))| &**text).collect();
        let (mut agreed, mut count, mut faults) = (HashSet::new(), 0, Vec::new());
        for ((form, (word, text)), theirs) in samples.iter().zip(self.assemble(&lines)) {
            match (theirs, (self.bytes)(form, *word)) {
                (Some(theirs), ours) if theirs != ours => {
                    faults.push(format!("{text}: {ours:02x?}, not {theirs:02x?}"))
                }
                (Some(_), _) => (_, count) = (agreed.insert(form.syntax), count + 1),
                (None, _) => {}
            }
        }
        let unchecked = self.forms.iter().filter(|form| !agreed.contains(form.syntax));
        faults.extend(unchecked.map(|form| format!("{} is never accepted", form.syntax)));
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        println!("{}: {count} words of {} forms agree", self.flags[0], self.forms.len());
    }
}

fn whole(_: &Form, word: u32) -> Vec<u8> {
    word.to_le_bytes().into()
}

fn complete_aarch64(form: &Form, word: u32) -> Option<u32> {
    let (has, top) = (|operand| form.syntax.contains(operand), (32 << (word >> 31)) - 1);
    // A bit field or an `extr` says twice that it is wide.
    let word = if form.bits >> 24 & 0x1f == 0x13 { word | word >> 31 << 22 } else { word };
    Some(match () {
        () if has("{raised}") => word | (((word >> 10) + 1) & top) << 16,
        () if has("{lowered}") => word | top << 10,
        // Nothing wider than a word has its sign extended, and nothing that is stored.
        () if has("{m0}") && word & 0xc480_0000 == 0xc080_0000 => return None,
        () if has("{n0}") && word & 0x4400_0000 == 0x4000_0000 && word & 0x8040_0000 != 0x40_0000 => return None,
        () if has("{start}") && word & 0x4000_4000 == 0x4000 => return None,
        // The lowest bit that is set gives the size of a lane.
        () if (has("{D0}") || has("{E")) && word >> 16 & 7 == 0 => word | 8 << 16 | 1 << 30,
        () => word,
    })
}

#[test]
fn aarch64() {
    Table {
        flags: &["--triple=aarch64", "--mattr=+lse,+crc,+aes,+sha2,+dotprod,+fullfp16"],
        forms: planish_aarch64::FORMS,
        spell: planish_aarch64::spell,
        symbol: |form| if form.bits == 0x9140_0000 { "#0, lsl #12" } else { "#0" },
        complete: complete_aarch64,
        bytes: whole,
    }
    .check();
}

fn riscv(flags: &'static [&'static str], bytes: fn(&Form, u32) -> Vec<u8>) {
    let (forms, spell) = (planish_riscv::FORMS, planish_riscv::spell);
    // A conversion from a word to a double is exact, and has a form of its own without a rounding mode.
    let complete = |form: &Form, word: u32| {
        let is_other_form =
            form.syntax.contains(".{integer} ") && (word & 0x220_0000 == 0x200_0000) != (word >> 12 & 7 == 0);
        (!is_other_form).then_some(word)
    };
    Table { flags, forms, spell, symbol: |_| "0", complete, bytes }.check();
}

#[test]
fn riscv64() {
    riscv(&["--triple=riscv64", "--mattr=+m,+a,+f,+d,+zba,+zbb,+zbs"], whole);
}

#[test]
fn riscv64_compressed() {
    riscv(&["--triple=riscv64", "--mattr=+m,+a,+f,+d,+c,+zba,+zbb,+zbs"], |form, word| {
        let is_branch = form.syntax.ends_with('@') && word >> 7 & 31 == 0;
        let half = planish_riscv::compress(word).or(planish_riscv::compress_branch(word, 0).filter(|_| is_branch));
        half.map_or_else(|| whole(form, word), |half| half.to_le_bytes().into())
    });
}
