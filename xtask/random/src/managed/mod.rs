//! Random managed programs, as a naive front end would write them: every variable is an `alloca`.
//!
//! An object is a header, three references and four words. A reference is never null once its object is made. A
//! cursor points to the second word of an object, plus a bias that may put it far outside.

use std::fmt::Write;
use std::ops::Range;

use crate::Random;

const REF: &str = "ptr addrspace(1)";
/// Eight words, three references, and the tag of a live object.
const HEADER: u64 = 8 << 32 | 3 << 8 | 0xa5;
/// A module that defines what a program needs of a collector, for the interpreter.
pub const WITHOUT_COLLECTOR: &str = include_str!("without_collector.ll");

#[derive(Clone, Copy)]
pub struct Limits {
    /// Only what LLVM's explicit form can express.
    pub is_exportable: bool,
    /// Whether there are barriers, which add one to each reference in the heap.
    pub has_barriers: bool,
}

struct Callee {
    references: u32,
    /// How many words follow the reference that it returns.
    words: u32,
}

struct Generator {
    seed: u64,
    random: Random,
    limits: Limits,
    text: String,
    callees: Vec<Callee>,
    next_name: u32,
    references: u32,
    bias: i64,
    /// How many more calls to generated functions this one may have.
    calls: u32,
}

const INTEGERS: u32 = 4;
const CURSORS: u32 = 3;

macro_rules! line {
    ($generator:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        writeln!($generator.text, "  {line}").unwrap();
    }};
}

/// Emits an instruction, and gives the name of its result.
macro_rules! value {
    ($generator:expr, $($format:tt)*) => {{
        let (instruction, name) = (format!($($format)*), $generator.name("%t"));
        writeln!($generator.text, "  {name} = {instruction}").unwrap();
        name
    }};
}

/// One module, whose `main` prints each seed and the checksum that its `i64 @pSEED()` gives. A collector must define
/// `gc_poll_slow` and `gc_alloc_slow`, which gives zeroed bytes. Either may collect.
pub fn module(seeds: Range<u64>, limits: Limits) -> String {
    let mut text = String::from(include_str!("support.ll"));
    if limits.has_barriers {
        text += include_str!("barriers.ll");
    }
    text.extend(seeds.clone().map(|seed| program(seed, limits)));
    text += "\ndefine i32 @main() {\nentry:\n";
    text.extend(seeds.map(|seed| {
        let print = format!("call i32 (ptr, ...) @printf(ptr @format, i64 {seed}, i64 %sum{seed})");
        format!("  %sum{seed} = call i64 @p{seed}()\n  %count{seed} = {print}\n")
    }));
    text + "  ret i32 0\n}\n"
}

fn program(seed: u64, limits: Limits) -> String {
    let (random, text, callees) = (Random::new(seed), String::new(), Vec::new());
    let mut generator =
        Generator { seed, random, limits, text, callees, next_name: 0, references: 0, bias: 0, calls: 0 };
    for _ in 0..1 + generator.random.below(3) {
        generator.function(false);
    }
    generator.function(true);
    generator.text
}

impl Generator {
    fn name(&mut self, prefix: &str) -> String {
        self.next_name += 1;
        format!("{prefix}{}", self.next_name)
    }

    fn start(&mut self, block: &str) {
        writeln!(self.text, "{block}:").unwrap();
    }

    fn function(&mut self, is_entry: bool) {
        let callee = Callee { references: 1 + self.random.below(9), words: self.random.pick(&[1, 1, 4]) };
        let params = if is_entry { 0 } else { callee.references };
        (self.references, self.bias, self.calls) =
            (params.max(2 + self.random.below(10)), self.random.pick(&[0, 8000, -8000]), 2);
        let result = result_type(&callee);
        let head = match is_entry {
            true => format!("i64 @p{}()", self.seed),
            false => {
                let list: String = (0..params).map(|param| format!(", {REF} %p{param}")).collect();
                let (linkage, hint) = (self.random.maybe(50, "internal "), self.random.maybe(50, " noinline"));
                format!("{linkage}{result} @p{}.f{}(i64 %seed{list}){hint}", self.seed, self.callees.len())
            }
        };
        writeln!(self.text, "\ndefine {head} gc \"statepoint-example\" personality ptr @__gxx_personality_v0 {{")
            .unwrap();
        self.start("entry");
        self.declare_variables(params, if is_entry { "7" } else { "%seed" });
        for _ in 0..4 + self.random.below(14) {
            self.statement(0);
        }
        let mut sum = self.integer();
        for variable in 0..self.references {
            let object = value!(self, "load {REF}, ptr %r{variable}");
            let at = self.word_address(&object);
            let (word, scaled) = (value!(self, "load i64, {REF} {at}"), value!(self, "mul i64 {sum}, 31"));
            sum = value!(self, "add i64 {scaled}, {word}");
        }
        if is_entry {
            line!(self, "ret i64 {sum}\n}}");
            return;
        }
        let object = self.reference();
        let mut packed = value!(self, "insertvalue {result} zeroinitializer, {REF} {object}, 0");
        self.maybe_collect();
        packed = value!(self, "insertvalue {result} {packed}, i64 {sum}, {}", callee.words);
        line!(self, "ret {result} {packed}\n}}");
        self.callees.push(callee);
    }

    fn declare_variables(&mut self, params: u32, seed: &str) {
        line!(
            self,
            "%cells = alloca {{ {REF}, i64, {REF} }}\n  %copy = alloca {{ {REF}, i64, {REF} }}\n  %row = alloca [4 x {REF}]"
        );
        (0..self.references).for_each(|variable| line!(self, "%r{variable} = alloca {REF}"));
        (0..CURSORS).for_each(|variable| line!(self, "%c{variable} = alloca {REF}"));
        (0..3).for_each(|depth| line!(self, "%turn{depth} = alloca i64"));
        (0..INTEGERS).for_each(|variable| line!(self, "%i{variable} = alloca i64"));
        for variable in 0..INTEGERS {
            let start = value!(self, "mul i64 {seed}, {}", self.random.below(1000));
            line!(self, "store i64 {start}, ptr %i{variable}");
        }
        for variable in 0..self.references {
            let object = if variable < params { format!("%p{variable}") } else { self.allocate() };
            line!(self, "store {REF} {object}, ptr %r{variable}");
        }
        (0..CURSORS).for_each(|variable| self.aim(variable));
    }

    fn maybe_collect(&mut self) {
        if self.random.chance(67) {
            line!(self, "call void @gc_poll_slow()");
        }
    }

    fn reference(&mut self) -> String {
        value!(self, "load {REF}, ptr %r{}", self.random.below(self.references))
    }

    fn integer(&mut self) -> String {
        value!(self, "load i64, ptr %i{}", self.random.below(INTEGERS))
    }

    fn set_reference(&mut self, object: &str) {
        line!(self, "store {REF} {object}, ptr %r{}", self.random.below(self.references));
    }

    fn mix(&mut self, word: &str) {
        let variable = self.random.below(INTEGERS);
        let old = value!(self, "load i64, ptr %i{variable}");
        let scaled = value!(self, "mul i64 {old}, 1099511628211");
        let (shifted, mixed) = (value!(self, "lshr i64 {scaled}, 17"), value!(self, "add i64 {scaled}, {word}"));
        let new = value!(self, "xor i64 {mixed}, {shifted}");
        line!(self, "store i64 {new}, ptr %i{variable}");
    }

    /// A number below 4, or below 2.
    fn index(&mut self, mask: u32) -> String {
        if self.random.chance(50) {
            return (self.random.below(4) & mask).to_string();
        }
        let any = self.integer();
        value!(self, "and i64 {any}, {mask}")
    }

    fn word_address(&mut self, object: &str) -> String {
        let index = self.index(3);
        value!(self, "getelementptr {{ i64, [3 x {REF}], [4 x i64] }}, {REF} {object}, i64 0, i32 2, i64 {index}")
    }

    fn field_address(&mut self, object: &str) -> String {
        let (first, index) = (1 + self.random.below(2), self.index(1));
        let start = value!(self, "getelementptr {REF}, {REF} {object}, i64 {first}");
        value!(self, "getelementptr {REF}, {REF} {start}, i64 {index}")
    }

    fn allocate(&mut self) -> String {
        let object = value!(self, "call {REF} @gc.alloc(i64 64, i64 {HEADER})");
        for field in 1..4 {
            let at = value!(self, "getelementptr {REF}, {REF} {object}, i64 {field}");
            line!(self, "store {REF} {object}, {REF} {at}");
        }
        let (at, word) = (self.word_address(&object), self.integer());
        line!(self, "store i64 {word}, {REF} {at}");
        object
    }

    fn aim(&mut self, variable: u32) {
        let object = self.reference();
        let cursor = value!(self, "getelementptr i8, {REF} {object}, i64 {}", 40 + self.bias);
        line!(self, "store {REF} {cursor}, ptr %c{variable}");
    }

    fn condition(&mut self) -> String {
        if self.random.chance(25) {
            let (a, b) = (self.reference(), self.reference());
            return value!(self, "icmp ne {REF} {a}, {b}");
        }
        let (a, b) = (self.integer(), self.integer());
        value!(self, "icmp ult i64 {a}, {b}")
    }

    fn statement(&mut self, depth: u32) {
        match self.random.below(if depth < 3 { 24 } else { 19 }) {
            0 | 1 => {
                let object = self.allocate();
                self.set_reference(&object);
            }
            2..=5 => self.access(),
            6..=9 => self.use_cursor(),
            10 => line!(self, "call void @gc_poll_slow()"),
            11 => self.use_frame(),
            12 if !self.limits.is_exportable => self.use_vector(),
            13 if self.calls > 0 && depth < 2 && !self.callees.is_empty() => self.call(),
            14 => self.unusual_call(),
            15 => self.bulk_access(),
            16 => self.catch(),
            17 => self.use_temporary(),
            19..=21 => {
                let ([yes, no, done], condition) =
                    (["yes", "no", "done"].map(|name| self.name(name)), self.condition());
                line!(self, "br i1 {condition}, label %{yes}, label %{no}");
                for block in [yes, no] {
                    self.start(&block);
                    (0..self.random.below(4)).for_each(|_| self.statement(depth + 1));
                    line!(self, "br label %{done}");
                }
                self.start(&done);
            }
            22 | 23 => self.repeat(depth),
            _ => {
                let (condition, a, b) = (self.condition(), self.reference(), self.reference());
                let chosen = value!(self, "select i1 {condition}, {REF} {a}, {REF} {b}");
                self.set_reference(&chosen);
            }
        }
    }

    fn access(&mut self) {
        let (object, kind) = (self.reference(), self.random.below(4));
        let at = if kind < 2 { self.field_address(&object) } else { self.word_address(&object) };
        self.maybe_collect();
        match kind {
            0 => {
                let loaded = value!(self, "load {REF}, {REF} {at}");
                self.set_reference(&loaded);
            }
            1 => {
                let stored = self.reference();
                line!(self, "store {REF} {stored}, {REF} {at}");
            }
            2 => {
                let word = value!(self, "load i64, {REF} {at}");
                self.mix(&word);
            }
            _ => {
                let word = self.integer();
                line!(self, "store i64 {word}, {REF} {at}");
            }
        }
    }

    fn use_cursor(&mut self) {
        let [variable, other] = [(); 2].map(|()| self.random.below(CURSORS));
        let cursor = value!(self, "load {REF}, ptr %c{variable}");
        match self.random.below(5) {
            0 => self.aim(variable),
            1 => {
                let (condition, second) = (self.condition(), value!(self, "load {REF}, ptr %c{other}"));
                let chosen = value!(self, "select i1 {condition}, {REF} {cursor}, {REF} {second}");
                line!(self, "store {REF} {chosen}, ptr %c{variable}");
            }
            2 => {
                // A walk over the words, which ends one past the object.
                let [before, body, done, now, next] =
                    ["before", "walk", "done", "%now", "%next"].map(|name| self.name(name));
                let end = value!(self, "getelementptr i8, {REF} {cursor}, i64 24");
                line!(self, "br label %{before}\n{before}:\n  br label %{body}\n{body}:");
                line!(self, "{now} = phi {REF} [ {cursor}, %{before} ], [ {next}, %{body} ]");
                let at = value!(self, "getelementptr i8, {REF} {now}, i64 {}", -self.bias);
                let word = value!(self, "load i64, {REF} {at}");
                self.mix(&word);
                line!(self, "{next} = getelementptr i8, {REF} {now}, i64 8");
                self.maybe_collect();
                let goes_on = value!(self, "icmp ne {REF} {next}, {end}");
                line!(self, "br i1 {goes_on}, label %{body}, label %{done}\n{done}:");
            }
            kind => {
                let at = value!(
                    self,
                    "getelementptr i8, {REF} {cursor}, i64 {}",
                    8 * i64::from(self.random.below(3)) - self.bias
                );
                let word = if kind == 3 { value!(self, "load i64, {REF} {at}") } else { self.integer() };
                self.mix(&word);
                line!(self, "store i64 {word}, {REF} {at}");
            }
        }
    }

    /// An object that escapes on one path at most, so that it may become values.
    fn use_temporary(&mut self) {
        let object = value!(self, "call {REF} @gc.alloc(i64 64, i64 {HEADER})");
        let fields = [1, 2, 3].map(|field| value!(self, "getelementptr {REF}, {REF} {object}, i64 {field}"));
        let at = value!(self, "getelementptr i64, {REF} {object}, i64 {}", 4 + self.random.below(4));
        for field in &fields {
            let stored = self.reference();
            line!(self, "store {REF} {stored}, {REF} {field}");
        }
        let word = self.integer();
        line!(self, "store i64 {word}, {REF} {at}");
        self.maybe_collect();
        if self.random.chance(60) {
            let ([escapes, done], condition) = (["escapes", "done"].map(|name| self.name(name)), self.condition());
            let holder = self.reference();
            let field = self.field_address(&holder);
            line!(self, "br i1 {condition}, label %{escapes}, label %{done}\n{escapes}:");
            line!(self, "store {REF} {object}, {REF} {field}");
            self.access();
            line!(self, "br label %{done}\n{done}:");
            if self.random.chance(50) {
                return;
            }
        }
        let word = value!(self, "load i64, {REF} {at}");
        let loaded = value!(self, "load {REF}, {REF} {}", self.random.pick(&fields.each_ref()));
        self.mix(&word);
        self.set_reference(&loaded);
    }

    /// References in memory that is not promoted.
    fn use_frame(&mut self) {
        let objects = [(); 4].map(|()| self.reference());
        if self.random.chance(50) {
            for (position, object) in objects.iter().enumerate() {
                let at = value!(self, "getelementptr {REF}, ptr %row, i64 {position}");
                line!(self, "store {REF} {object}, ptr {at}");
            }
            self.maybe_collect();
            let index = self.index(3);
            let at = value!(self, "getelementptr {REF}, ptr %row, i64 {index}");
            let loaded = value!(self, "load {REF}, ptr {at}");
            return self.set_reference(&loaded);
        }
        let (cells, [first, second, ..]) = (format!("{{ {REF}, i64, {REF} }}"), objects);
        let half = value!(self, "insertvalue {cells} zeroinitializer, {REF} {first}, 0");
        self.maybe_collect();
        let whole = value!(self, "insertvalue {cells} {half}, {REF} {second}, 2");
        line!(
            self,
            "store {cells} {whole}, ptr %copy\n  call void @llvm.memcpy.p0.p0.i64(ptr %cells, ptr %copy, i64 24, i1 false)"
        );
        match self.random.below(3) {
            0 => line!(self, "call void @swap_in(ptr %cells)"),
            1 => {
                let word = value!(self, "call i64 @by_value(ptr byval({cells}) %cells)");
                self.mix(&word);
            }
            _ => self.maybe_collect(),
        }
        line!(self, "call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %cells, i64 24, i1 false)");
        self.maybe_collect();
        let loaded = value!(self, "load {REF}, ptr %copy");
        self.set_reference(&loaded);
    }

    fn use_vector(&mut self) {
        let (pair, object) = (format!("<2 x {REF}>"), self.reference());
        let at = value!(self, "getelementptr i8, {REF} {object}, i64 8");
        let mut vector = value!(self, "load {pair}, {REF} {at}, align 8");
        let other = self.reference();
        vector = value!(self, "insertelement {pair} {vector}, {REF} {other}, i32 {}", self.random.below(2));
        let is_derived = !self.limits.has_barriers && self.random.chance(50);
        if is_derived {
            vector = value!(self, "getelementptr i8, {pair} {vector}, <2 x i64> <i64 32, i64 48>");
        }
        self.maybe_collect();
        vector = value!(self, "shufflevector {pair} {vector}, {pair} poison, <2 x i32> <i32 1, i32 0>");
        let lane = value!(self, "extractelement {pair} {vector}, i32 {}", self.random.below(2));
        if is_derived {
            let word = value!(self, "load i64, {REF} {lane}");
            return self.mix(&word);
        }
        line!(self, "store {pair} {vector}, {REF} {at}, align 8");
        self.set_reference(&lane);
    }

    fn call(&mut self) {
        self.calls -= 1;
        let number = self.random.below(self.callees.len() as u32) as usize;
        let (result, words, seed) = (result_type(&self.callees[number]), self.callees[number].words, self.integer());
        let list: String =
            (0..self.callees[number].references).map(|_| format!(", {REF} {}", self.reference())).collect();
        let bundle = self.random.maybe(33, " [ \"deopt\"(i32 5) ]");
        let packed = value!(self, "call {result} @p{}.f{number}(i64 {seed}{list}){bundle}", self.seed);
        self.maybe_collect();
        let (object, word) = (
            value!(self, "extractvalue {result} {packed}, 0"),
            value!(self, "extractvalue {result} {packed}, {words}"),
        );
        self.set_reference(&object);
        self.mix(&word);
    }

    fn unusual_call(&mut self) {
        let (word, object) = (self.integer(), self.reference());
        match self.random.below(3) {
            0 if !self.limits.is_exportable => {
                let same =
                    value!(self, "call i64 (i64, ...) @variadic(i64 {word}, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6)");
                self.mix(&same);
            }
            1 => line!(self, "call void @gc_poll_slow() [ \"deopt\"(i64 {word}, {REF} {object}, i32 -1) ]"),
            _ => {
                let (saved, count) = (value!(self, "call ptr @llvm.stacksave.p0()"), self.index(3));
                let length = value!(self, "add i64 {count}, 1");
                let words = value!(self, "alloca i64, i64 {length}");
                line!(self, "store volatile i64 {word}, ptr {words}\n  call void @gc_poll_slow()");
                let again = value!(self, "load volatile i64, ptr {words}");
                line!(self, "call void @llvm.stackrestore.p0(ptr {saved})");
                self.mix(&again);
            }
        }
    }

    fn bulk_access(&mut self) {
        let (object, other) = (self.reference(), self.reference());
        let at = self.field_address(&object);
        let old = match self.random.below(4) {
            0 => value!(self, "atomicrmw xchg {REF} {at}, {REF} {other} seq_cst"),
            1 => {
                let pair = value!(self, "cmpxchg {REF} {at}, {REF} {object}, {REF} {other} seq_cst seq_cst");
                value!(self, "extractvalue {{ {REF}, i1 }} {pair}, 0")
            }
            2 => {
                line!(self, "store atomic {REF} {other}, {REF} {at} release, align 8");
                value!(self, "load atomic {REF}, {REF} {at} acquire, align 8")
            }
            _ => {
                let [to, from] = [&object, &other].map(|whole| value!(self, "getelementptr i8, {REF} {whole}, i64 8"));
                line!(
                    self,
                    "call void @llvm.memmove.p1.p1.i64({REF} {to}, {REF} {from}, i64 {}, i1 false)",
                    8 << self.random.below(3)
                );
                other
            }
        };
        self.maybe_collect();
        self.set_reference(&old);
    }

    /// Two invokes that share a landing pad, with a change to the variables between them.
    fn catch(&mut self) {
        let [pad, done] = ["pad", "done"].map(|name| self.name(name));
        for _ in 0..2 {
            let (word, next) = (self.integer(), self.name("returned"));
            line!(self, "invoke void @maybe_throw(i64 {word}) to label %{next} unwind label %{pad}\n{next}:");
            self.use_cursor();
            self.access();
        }
        line!(self, "br label %{done}\n{pad}:");
        let caught = value!(self, "landingpad {{ ptr, i32 }} catch ptr null");
        if !self.limits.is_exportable {
            let exception = value!(self, "extractvalue {{ ptr, i32 }} {caught}, 0");
            value!(self, "call ptr @__cxa_begin_catch(ptr {exception})");
            line!(self, "call void @__cxa_end_catch()");
        }
        self.access();
        line!(self, "br label %{done}\n{done}:");
    }

    fn repeat(&mut self, depth: u32) {
        let [body, done] = ["body", "done"].map(|name| self.name(name));
        let turns = self.index(3);
        line!(self, "store i64 {turns}, ptr %turn{depth}\n  br label %{body}\n{body}:");
        (0..1 + self.random.below(4)).for_each(|_| self.statement(depth + 1));
        let left = value!(self, "load i64, ptr %turn{depth}");
        let (fewer, goes_on) = (value!(self, "add i64 {left}, -1"), value!(self, "icmp ne i64 {left}, 0"));
        line!(self, "store i64 {fewer}, ptr %turn{depth}\n  br i1 {goes_on}, label %{body}, label %{done}\n{done}:");
    }
}

fn result_type(callee: &Callee) -> String {
    format!("{{ {REF}{} }}", ", i64".repeat(callee.words as usize))
}
