//! The shapes that the rules match, from `shapes.txt`, with holes for operations, flags and constants.
//!
//! A line there starts with the width at which its shapes are exhausted, or with `wide` if they are only sampled. A
//! shape is in prefix form, and each word has the type that its parent wants.
//!
//! | Word | Meaning |
//! | --- | --- |
//! | `x`, `y`, `z`; `p`; `q`, `r` | Parameters; one of one bit; pointers |
//! | `c`, `d`, `e`; `k`, `j` | Any constants; those below the width |
//! | `v` | `x`, `y` or any constant |
//! | `bits`, `top`, `half`, `-k` | The width, and that less one, halved, or less `k` |
//! | `low1`, `low2`, ... | The lower of each two fields of that many bits |
//! | A word of [`CLASSES`] | Any of its operations, with any flags. A `!` after an operation leaves out the flags |
//! | `bool`, `mask` | A condition, extended |
//! | `if` | Returns early unless a condition holds |
//! | `keep`, `it` | Names a value, and uses it again |
//! | `gep`, `address`, `pointer` | `getelementptr` in bytes, `ptrtoint` and `inttoptr` |
//! | `vector` | As the first word, gives each value two lanes |
//! | `extract`, `insert`, `shuffle`, `splat` | With any lanes, and one that does not exist |
//! | `packed` | A vector of two halves, cast to or from a scalar |

use std::fmt::{self, Display, Formatter, Write};

use crate::expressions::CONDITIONS;
use crate::{edges, wrapped};

const CLASSES: [(&str, &str); 14] = [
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
    ("merge", "or xor add"),
    ("unset", "undef poison"),
];

#[derive(Clone, Copy)]
pub struct Shape {
    /// The width at which it is exhausted.
    pub bits: Option<u32>,
    pub words: &'static str,
}

pub fn all() -> impl Iterator<Item = Shape> {
    let lines = include_str!("shapes.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split_once(':').unwrap()).flat_map(|(width, shapes)| {
        let bits = (width != "wide").then(|| width.parse().unwrap());
        shapes.split(';').map(move |words| Shape { bits, words: words.trim() })
    })
}

impl Shape {
    /// Its pointers are as wide as its integers.
    pub fn has_pointers(self) -> bool {
        self.words.split(' ').any(|word| ["q", "pointer"].contains(&word))
    }

    /// Whether it can be sampled at this width.
    pub fn suits(self, bits: u32) -> bool {
        let is_possible = !self.has_pointers() || [crate::narrow::POINTER_BITS, 32, 64].contains(&bits);
        // Only a narrow lane can be tried with every value that `undef` or `freeze` may give it.
        let is_open = self.words.contains("unset") || self.words.contains("freeze");
        let least = self.bits.unwrap_or(32);
        is_possible && (least..=if is_open { least.max(3) } else { 64 }).contains(&bits)
    }

    /// `choose` gives a number below its argument.
    pub fn instance(self, name: usize, bits: u32, choose: &mut dyn FnMut(u32) -> u32) -> String {
        let (words, lanes) = self.words.strip_prefix("vector ").map_or((self.words, 0), |rest| (rest, 2));
        let (params, bound, body, result) =
            (Vec::new(), Vec::new(), String::new(), Ty { bits, lanes, is_pointer: false });
        let mut writer = Writer { words: words.split(' '), choose, params, bound, body, result };
        let returned = writer.next(result);
        assert_eq!(writer.words.next(), None, "`{words}` has words left");
        let params = Vec::from_iter(writer.params.iter().map(Operand::to_string)).join(", ");
        format!("define {result} @f{name}({params}) {{\n{}ret {returned}\n}}\n", writer.body)
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Ty {
    bits: u32,
    /// Zero for a scalar.
    lanes: u32,
    is_pointer: bool,
}

impl Ty {
    fn ints(self, bits: u32) -> Ty {
        Ty { bits, is_pointer: false, ..self }
    }

    fn pointers(self) -> Ty {
        Ty { is_pointer: true, ..self }
    }

    fn with_lanes(self, lanes: u32) -> Ty {
        Ty { lanes, ..self }
    }

    fn with_name(self, name: impl Display) -> Operand {
        Operand { ty: self, name: name.to_string() }
    }

    fn number(self, number: impl Into<i128>) -> Operand {
        let number = wrapped(number.into(), self.bits);
        if self.lanes == 0 {
            self.with_name(number)
        } else {
            self.with_name(format!("splat (i{} {number})", self.bits))
        }
    }

    /// Its spelling in the name of an intrinsic.
    fn suffix(self) -> String {
        if self.lanes == 0 { self.to_string() } else { format!("v{}i{}", self.lanes, self.bits) }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Ty { lanes: 1.., .. } => write!(f, "<{} x {}>", self.lanes, self.with_lanes(0)),
            Ty { is_pointer: true, .. } => f.write_str("ptr"),
            _ => write!(f, "i{}", self.bits),
        }
    }
}

/// It prints with its type.
#[derive(Clone)]
struct Operand {
    ty: Ty,
    name: String,
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

struct Writer<'a> {
    words: std::str::Split<'static, char>,
    choose: &'a mut dyn FnMut(u32) -> u32,
    params: Vec<Operand>,
    /// What each name has stood for, at each type.
    bound: Vec<(&'static str, Ty, Operand)>,
    body: String,
    result: Ty,
}

impl Writer<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[(self.choose)(choices.len() as u32) as usize]
    }

    fn define(&mut self, ty: Ty, text: String) -> Operand {
        let result = ty.with_name(format!("%v{}", self.body.len()));
        let _ = writeln!(self.body, "{} = {text}", result.name);
        result
    }

    /// Converts the next operand.
    fn cast(&mut self, op: &str, from: Ty, to: Ty) -> Operand {
        let operand = self.next(from);
        if operand.ty == to { operand } else { self.define(to, format!("{op} {operand} to {to}")) }
    }

    /// The lanes of a vector may differ, or be poison.
    fn constant(&mut self, ty: Ty) -> Operand {
        if ty.lanes == 0 {
            return ty.number(if ty.bits <= 4 {
                (self.choose)(1 << ty.bits).into()
            } else {
                self.pick(&edges(ty.bits))
            });
        }
        let (lane, first) = (ty.with_lanes(0), self.constant(ty.with_lanes(0)));
        let [first, second] = match (self.choose)(4) {
            0 => [first.clone(), first],
            1 => [first, self.constant(lane)],
            2 => [first, lane.with_name("poison")],
            _ => [lane.with_name("poison"), first],
        };
        ty.with_name(format!("<{first}, {second}>"))
    }

    fn named(&mut self, name: &'static str, ty: Ty) -> Operand {
        if let Some(known) = self.bound.iter().find(|known| (known.0, known.1) == (name, ty)) {
            return known.2.clone();
        }
        let operand = match name {
            "c" | "d" | "e" => self.constant(ty),
            "k" | "j" => ty.number((self.choose)(ty.bits)),
            _ => self.params.push_mut(ty.with_name(format!("%{name}{}.{}", ty.bits, ty.lanes))).clone(),
        };
        self.bound.push_mut((name, ty, operand)).2.clone()
    }

    fn next(&mut self, ty: Ty) -> Operand {
        let spelled = self.words.next().expect("each operation has its operands");
        let mut word = spelled.trim_end_matches('!');
        while let Some((_, members)) = CLASSES.iter().find(|class| class.0 == word) {
            word = self.pick(&Vec::from_iter(members.split(' ')));
        }
        let flags = self.pick(match word {
            _ if spelled.ends_with('!') => &[""][..],
            "add" | "sub" | "mul" | "shl" | "trunc" => &["", "nuw", "nsw", "nuw nsw"],
            "lshr" | "ashr" | "udiv" | "sdiv" => &["", "exact"],
            "or" => &["", "disjoint"],
            "zext" => &["", "nneg"],
            "ctlz" | "cttz" | "abs" => &[", i1 false", ", i1 true"],
            "gep" => &["", "nuw", "nusw", "nusw nuw", "inbounds", "inbounds nuw"],
            _ => &[""],
        });
        let made = self.leaf(word, ty).or_else(|| self.conversion(word, flags, ty));
        let made = made.or_else(|| self.condition(word, ty)).or_else(|| self.lanes(word, ty));
        made.unwrap_or_else(|| self.operation(word, flags, ty))
    }

    fn leaf(&mut self, word: &'static str, ty: Ty) -> Option<Operand> {
        Some(match word {
            "x" | "y" | "z" | "c" | "d" | "e" | "k" | "j" | "it" => self.named(word, ty),
            "p" => self.named(word, ty.ints(1)),
            "q" | "r" => self.named(word, ty.pointers()),
            "v" => match self.pick(&["x", "y", "any"]) {
                "any" => self.constant(ty),
                name => self.named(name, ty),
            },
            "null" => ty.pointers().with_name(word),
            "undef" | "poison" => ty.with_name(word),
            "bits" => ty.number(ty.bits),
            "top" => ty.number(ty.bits - 1),
            "half" => ty.number(ty.bits / 2),
            "-k" => ty.number(i128::from(ty.bits) - self.named("k", ty).name.parse::<i128>().unwrap()),
            "keep" => {
                let kept = self.next(ty);
                self.bound.push_mut(("it", ty, kept)).2.clone()
            }
            _ if let Some(width) = word.strip_prefix("low") => {
                ty.number((u128::MAX / ((1 << width.parse::<u32>().unwrap()) + 1)) as i128)
            }
            _ => ty.number(word.parse::<i64>().ok()?),
        })
    }

    fn conversion(&mut self, word: &str, flags: &str, ty: Ty) -> Option<Operand> {
        let op = &format!("{word} {flags}");
        Some(match word {
            "trunc" => self.cast(op, ty.ints(if ty.bits == 3 { 4 } else { (2 * ty.bits).min(128) }), ty),
            "zext" | "sext" => self.cast(op, ty.ints(if ty.bits == 4 { 3 } else { ty.bits.div_ceil(2) }), ty),
            "bool" => self.cast("zext", ty, ty),
            "mask" => self.cast("sext", ty, ty),
            "address" => self.cast("ptrtoint", ty, ty),
            "pointer" => self.cast("inttoptr", ty, ty.pointers()),
            "packed" if ty.lanes == 0 => self.cast("bitcast", ty.ints(ty.bits / 2).with_lanes(2), ty),
            "packed" => self.cast("bitcast", ty.ints(2 * ty.bits).with_lanes(0), ty),
            _ => return None,
        })
    }

    fn condition(&mut self, word: &str, ty: Ty) -> Option<Operand> {
        let truth = ty.ints(1);
        let text = match word {
            "if" => {
                let (condition, label) = (self.next(ty), self.body.len());
                let early = format!("off{label}:\nret {}", self.result.number(0));
                let _ = writeln!(self.body, "br {condition}, label %on{label}, label %off{label}\n{early}\non{label}:");
                return Some(self.next(ty));
            }
            "cmp" => format!("icmp {} {}, {}", self.pick(CONDITIONS), self.next(ty), self.next(ty).name),
            "samesign" => format!("icmp samesign {} {}, {}", self.pick(CONDITIONS), self.next(ty), self.next(ty).name),
            "not" => format!("xor {}, {}", self.next(ty), truth.number(1).name),
            "andthen" => format!("select {}, {}, {}", self.next(ty), self.next(ty), truth.number(0)),
            "orelse" => format!("select {}, {}, {}", self.next(ty), truth.number(1), self.next(ty)),
            _ => return None,
        };
        Some(self.define(truth, text))
    }

    fn lanes(&mut self, word: &str, ty: Ty) -> Option<Operand> {
        let (vector, lane) = (ty.with_lanes(2), ty.with_lanes(0));
        let text = match word {
            "extract" => format!("extractelement {}, i32 {}", self.next(vector), (self.choose)(3)),
            "insert" => format!("insertelement {}, {}, i32 {}", self.next(vector), self.next(lane), (self.choose)(3)),
            "shuffle" => {
                let [first, second] = [(); 2].map(|()| self.pick(&["0", "1", "2", "3", "poison"]));
                format!("shufflevector {}, {}, <2 x i32> <i32 {first}, i32 {second}>", self.next(ty), self.next(ty))
            }
            "splat" => {
                let text = format!("insertelement {ty} poison, {}, i32 0", self.next(lane));
                format!("shufflevector {}, {ty} poison, <2 x i32> zeroinitializer", self.define(ty, text))
            }
            _ => return None,
        };
        Some(self.define(ty, text))
    }

    fn operation(&mut self, word: &str, flags: &str, ty: Ty) -> Operand {
        let suffix = ty.suffix();
        let call = |operands: String| (ty, format!("call {ty} @llvm.{word}.{suffix}({operands})"));
        let (ty, text) = match word {
            "overflow" => {
                let (op, pair) =
                    (self.pick(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]), format!("{{ {ty}, i1 }}"));
                let text = format!("call {pair} @llvm.{op}.with.overflow.{ty}({}, {})", self.next(ty), self.next(ty));
                let both = self.define(ty, text).name;
                (ty, format!("zext {} to {ty}", self.define(ty.ints(1), format!("extractvalue {pair} {both}, 1"))))
            }
            "scmp" => {
                let op = self.pick(&["scmp", "ucmp"]);
                (ty, format!("call {ty} @llvm.{op}.{suffix}.{suffix}({}, {})", self.next(ty), self.next(ty)))
            }
            "times" => (ty, format!("mul {}, {}", self.next(ty), self.constant(ty).name)),
            "shifted" => (ty, format!("shl {}, {}", self.next(ty), ty.number((self.choose)(ty.bits)).name)),
            "gep" => (ty.pointers(), format!("getelementptr {flags} i8, {}, {}", self.next(ty), self.next(ty))),
            "select" => {
                let [condition, yes, no] = [(); 3].map(|()| self.next(ty));
                (yes.ty, format!("select {condition}, {yes}, {no}"))
            }
            "freeze" => {
                let operand = self.next(ty);
                (operand.ty, format!("freeze {operand}"))
            }
            "bswap" if !ty.bits.is_multiple_of(16) => return self.next(ty),
            "ctlz" | "cttz" | "abs" | "ctpop" | "bitreverse" | "bswap" => call(format!("{}{flags}", self.next(ty))),
            "fshl" | "fshr" => call(format!("{}, {}, {}", self.next(ty), self.next(ty), self.next(ty))),
            _ if ["min", "max", ".sat"].iter().any(|end| word.ends_with(end)) => {
                call(format!("{}, {}", self.next(ty), self.next(ty)))
            }
            _ => {
                let left = self.next(ty);
                (left.ty, format!("{word} {flags} {left}, {}", self.next(ty).name))
            }
        };
        self.define(ty, text)
    }
}
