//! The shapes that the rules match, from `shapes.txt`, with holes for operations, flags and constants.
//!
//! A shape is in prefix form, and each word has the width that its parent wants.
//!
//! | Word | Meaning |
//! | --- | --- |
//! | `x`, `y`, `z`; `p` | Parameters; one of one bit |
//! | `c`, `d`, `e`; `k`, `j` | Any constants; those below the width |
//! | `v` | `x`, `y` or any constant |
//! | `bits`, `top`, `half`, `-k` | The width, and that less one, halved, or less `k` |
//! | A word of [`CLASSES`] | Any of its operations, with any flags |
//! | `bool`, `mask` | A condition, extended |
//! | `if` | Returns early unless a condition holds |
//! | `keep`, `it` | Names a value, and uses it again |

use std::fmt::Write;

use crate::edges;
use crate::expressions::CONDITIONS;

const CLASSES: [(&str, &str); 12] = [
    ("op", "arithmetic shift division bounded"),
    ("arithmetic", "add sub mul logic"),
    ("logic", "and or xor"),
    ("shift", "shl lshr ashr"),
    ("division", "udiv sdiv urem srem"),
    ("bounded", "umin umax smin smax uadd.sat usub.sat sadd.sat ssub.sat"),
    ("unary", "count abs ctpop bitreverse bswap"),
    ("count", "ctlz cttz"),
    ("funnel", "fshl fshr"),
    ("ext", "zext sext"),
    ("join", "and or andthen orelse"),
    ("scale", "times shifted"),
];

pub fn all() -> impl Iterator<Item = &'static str> {
    include_str!("shapes.txt").split_terminator([';', '\n']).map(str::trim)
}

struct Writer<'a> {
    words: std::str::Split<'a, char>,
    /// Gives a number below its argument.
    choose: &'a mut dyn FnMut(usize) -> usize,
    params: Vec<String>,
    /// What each name has stood for, at each width.
    bound: Vec<(&'a str, u32, String)>,
    body: String,
    result_bits: u32,
}

pub fn instance(shape: &str, name: usize, bits: u32, choose: &mut dyn FnMut(usize) -> usize) -> String {
    let mut writer = Writer {
        words: shape.split(' '),
        choose,
        params: Vec::new(),
        bound: Vec::new(),
        body: String::new(),
        result_bits: bits,
    };
    let result = writer.next(bits);
    assert_eq!(writer.words.next(), None, "`{shape}` has words left");
    format!("define i{bits} @f{name}({}) {{\n{}ret {result}\n}}\n", writer.params.join(", "), writer.body)
}

/// The name of an operand, without its type.
fn bare(operand: &str) -> &str {
    operand.split_once(' ').map_or(operand, |parts| parts.1)
}

impl<'a> Writer<'a> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[(self.choose)(choices.len())]
    }

    fn define(&mut self, bits: u32, text: String) -> String {
        let name = format!("%v{}", self.body.len());
        let _ = writeln!(self.body, "{name} = {text}");
        format!("i{bits} {name}")
    }

    fn cast(&mut self, op: &str, operand: String, bits: u32) -> String {
        let from: u32 = operand[1..].split(' ').next().and_then(|digits| digits.parse().ok()).unwrap();
        if from == bits { operand } else { self.define(bits, format!("{op} {operand} to i{bits}")) }
    }

    fn constant(&mut self, bits: u32) -> String {
        let number = if bits <= 4 { (self.choose)(1 << bits) as i64 } else { self.pick(&edges(bits)) };
        format!("i{bits} {number}")
    }

    fn named(&mut self, name: &'a str, bits: u32) -> String {
        if let Some(known) = self.bound.iter().find(|known| (known.0, known.1) == (name, bits)) {
            return known.2.clone();
        }
        let operand = match name {
            "c" | "d" | "e" => self.constant(bits),
            "k" | "j" => format!("i{bits} {}", (self.choose)(bits as usize)),
            _ => self.params.push_mut(format!("i{bits} %{name}{bits}")).clone(),
        };
        self.bound.push_mut((name, bits, operand)).2.clone()
    }

    /// Gives an operand with its type.
    fn next(&mut self, bits: u32) -> String {
        let mut word = self.words.next().expect("each operation has its operands");
        while let Some((_, members)) = CLASSES.iter().find(|class| class.0 == word) {
            word = self.pick(&Vec::from_iter(members.split(' ')));
        }
        let flags = self.pick(match word {
            "add" | "sub" | "mul" | "shl" | "trunc" => &["", "nuw", "nsw", "nuw nsw"],
            "lshr" | "ashr" | "udiv" | "sdiv" => &["", "exact"],
            "or" => &["", "disjoint"],
            "zext" => &["", "nneg"],
            "ctlz" | "cttz" | "abs" => &[", i1 false", ", i1 true"],
            _ => &[""],
        });
        self.word(word, flags, bits)
    }

    fn word(&mut self, word: &'a str, flags: &str, bits: u32) -> String {
        let number = |number: u32| format!("i{bits} {number}");
        let call = |operands: String| format!("call i{bits} @llvm.{word}.i{bits}({operands})");
        let text = match word {
            "x" | "y" | "z" | "c" | "d" | "e" | "k" | "j" | "it" => return self.named(word, bits),
            "p" => return self.named(word, 1),
            "v" => {
                let name = self.pick(&["x", "y", "any"]);
                return if name == "any" { self.constant(bits) } else { self.named(name, bits) };
            }
            "bits" => return number(bits),
            "top" => return number(bits - 1),
            "half" => return number(bits / 2),
            "-k" => return number(bits - bare(&self.named("k", bits)).parse::<u32>().unwrap()),
            _ if let Ok(literal) = word.parse::<i64>() => {
                return format!("i{bits} {}", literal << (64 - bits) >> (64 - bits));
            }
            "keep" => {
                let kept = self.next(bits);
                return self.bound.push_mut(("it", bits, kept)).2.clone();
            }
            "trunc" | "zext" | "sext" | "bool" | "mask" => {
                let (op, from) = match word {
                    "trunc" => (word, if bits == 3 { 4 } else { (2 * bits).min(64) }),
                    "bool" => ("zext", bits),
                    "mask" => ("sext", bits),
                    _ => (word, if bits == 4 { 3 } else { bits.div_ceil(2) }),
                };
                let operand = self.next(from);
                return self.cast(&format!("{op} {flags}"), operand, bits);
            }
            "if" => {
                let (condition, label) = (self.next(bits), self.body.len());
                let early = format!("off{label}:\nret i{} 0", self.result_bits);
                let _ = writeln!(self.body, "br {condition}, label %on{label}, label %off{label}\n{early}\non{label}:");
                return self.next(bits);
            }
            "cmp" => {
                let text = format!("icmp {} {}, {}", self.pick(CONDITIONS), self.next(bits), bare(&self.next(bits)));
                return self.define(1, text);
            }
            "not" | "andthen" | "orelse" => {
                let first = self.next(bits);
                let text = match word {
                    "not" => format!("xor {first}, true"),
                    "andthen" => format!("select {first}, {}, i1 false", self.next(bits)),
                    _ => format!("select {first}, i1 true, {}", self.next(bits)),
                };
                return self.define(1, text);
            }
            "overflow" => {
                let (op, pair) =
                    (self.pick(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]), format!("{{ i{bits}, i1 }}"));
                let text =
                    format!("call {pair} @llvm.{op}.with.overflow.i{bits}({}, {})", self.next(bits), self.next(bits));
                let both = self.define(bits, text);
                format!("zext {} to i{bits}", self.define(1, format!("extractvalue {pair} {}, 1", bare(&both))))
            }
            "scmp" => {
                let op = self.pick(&["scmp", "ucmp"]);
                format!("call i{bits} @llvm.{op}.i{bits}.i{bits}({}, {})", self.next(bits), self.next(bits))
            }
            "times" => format!("mul {}, {}", self.next(bits), bare(&self.constant(bits))),
            "shifted" => format!("shl {}, {}", self.next(bits), (self.choose)(bits as usize)),
            "select" => format!("select {}, {}, {}", self.next(bits), self.next(bits), self.next(bits)),
            "bswap" if !bits.is_multiple_of(16) => return self.next(bits),
            "ctlz" | "cttz" | "abs" | "ctpop" | "bitreverse" | "bswap" => call(self.next(bits) + flags),
            "fshl" | "fshr" => call([(); 3].map(|()| self.next(bits)).join(", ")),
            _ if ["min", "max", ".sat"].iter().any(|end| word.ends_with(end)) => {
                call([(); 2].map(|()| self.next(bits)).join(", "))
            }
            _ => {
                let left = self.next(bits);
                let text = format!("{word} {flags} {left}, {}", bare(&self.next(bits)));
                return self.define(if left.starts_with("i1 ") { 1 } else { bits }, text);
            }
        };
        self.define(bits, text)
    }
}
