//! Functions as people read them: assembly or IR, each line with its place in the source.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use planish_ir::debug::{EntryId, FunctionDebug, NO_POINT};
use planish_ir::{Function, Loc, Module, Place, Program, SymbolId};
use planish_object::{CompiledFunction, Piece, Spot, Target};

use crate::{Emit, Input, Options, Result, Unit, demangle, generate};

/// One function, without directives.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Its name in the object.
    pub symbol: String,
    /// The symbol of the function that the optimizer made it from, which is usually its own.
    pub origin: String,
    /// Its source file and first line, if the input has debug information.
    pub source: Option<(PathBuf, u32)>,
    /// The size of its machine code; 0 for IR.
    pub bytes: usize,
    /// Its labels and instructions.
    pub lines: Vec<Line>,
}

/// A label or an instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line {
    /// With demangled names, and without indentation.
    pub text: String,
    /// Whether it is no instruction.
    pub is_label: bool,
    /// The parts of `text` that name symbols or labels.
    pub names: Vec<Range<usize>>,
    /// Its line in the function's source file, or 0. Code that was inlined from another file has that of its call.
    pub source_line: u32,
    /// The contents of a constant that it refers to.
    pub comment: Option<String>,
    /// At a safepoint, where each live reference is.
    pub references: Option<Vec<String>>,
}

/// Compiles a module, or several as one program, and gives the assembly of each function that is left.
pub fn assembly<'a>(inputs: impl AsRef<[Input<'a>]>, options: &Options) -> Result<Vec<Listing>> {
    let unit = Unit::Inputs(inputs.as_ref());
    let blame = unit.blame();
    let list = || {
        let (target, program) = crate::optimize(unit, options, &mut Default::default(), |_| {})?;
        let (Program { module, bodies, .. }, _) = generate::drop_unneeded(program);
        let (functions, _) =
            generate::functions(target, &module, bodies, Emit::Assembly, options, &mut Default::default())?;
        Ok(functions.iter().map(|function| machine_code(&module, function)).collect())
    };
    list().map_err(blame)
}

/// A function as a [`Monitor`](crate::Monitor) sees it. Its blocks are in an order that follows from its branches.
pub fn ir(module: &Module, function: &Function) -> Listing {
    let mut listing = Listing::empty(module, function.symbol, &function.debug);
    for (text, loc) in planish_llvm::print_lines(module, function) {
        let (is_label, source_line) = (!text.starts_with(' '), source_line(module, &function.debug, loc));
        listing.lines.push(Line { text: text.trim_start().to_owned(), is_label, source_line, ..Line::default() });
    }
    listing
}

/// The demangled name of a symbol, with any suffix that the optimizer gave it.
pub fn display_name(symbol: &str) -> String {
    // Only Rust's older mangling has dots of its own, and it ends with a hash.
    let end = symbol.find("17h").filter(|_| symbol.starts_with("_ZN")).unwrap_or(0);
    let (stem, suffix) = symbol.split_at(symbol[end..].find('.').map_or(symbol.len(), |dot| end + dot));
    let is_number = |part: &&str| part.len() > 8 && part.bytes().all(|byte| byte.is_ascii_digit());
    demangle(stem) + &suffix.split('.').filter(|part| !is_number(part)).collect::<Vec<_>>().join(".")
}

impl Listing {
    fn empty(module: &Module, id: SymbolId, debug: &FunctionDebug) -> Listing {
        let symbol = &*module[id].name;
        let mut stems = symbol.match_indices('.').map(|(dot, _)| &symbol[..dot]);
        let origin = stems.find(|stem| module.find(stem).is_some_and(|id| module[id].as_function().is_some()));
        let source = debug.instances.first().zip(module.debug.description.as_ref()).map(|(own, description)| {
            let file = description.file(own.source.subprogram);
            let [directory, name] = [file.directory, file.name].map(String::from_utf8_lossy);
            (PathBuf::from(&*directory).join(&*name), own.source.line)
        });
        Listing { symbol: symbol.into(), origin: origin.unwrap_or(symbol).into(), source, bytes: 0, lines: Vec::new() }
    }
}

/// The innermost line on the way to `loc` that is in the function's own file.
fn source_line(module: &Module, debug: &FunctionDebug, mut loc: Loc) -> u32 {
    let (Some(own), Some(description)) = (debug.instances.first(), &module.debug.description) else { return 0 };
    let is_own = |scope: EntryId| description.file(scope) == description.file(own.source.subprogram);
    while let Some((instance, mut index)) = loc.some().and_then(|loc| debug.split(loc.0)) {
        let instance = &debug.instances[instance];
        while let Some(point) = instance.source.points.get(index as usize).filter(|_| index != NO_POINT) {
            if is_own(point.scope) {
                return point.line;
            }
            index = point.inlined_at;
        }
        loc = instance.call;
    }
    0
}

fn machine_code(module: &Module, function: &CompiledFunction) -> Listing {
    let pieces = function.listing.iter().flat_map(|line| &line.pieces);
    let branched_to = pieces.filter_map(|piece| match *piece {
        Piece::Code(offset) | Piece::Name(Target::Code(offset)) => Some(offset),
        _ => None,
    });
    let offsets: BTreeSet<u32> = (branched_to.chain(function.jump_tables.iter().flatten().copied()))
        .chain(function.landing_pads.iter().map(|pad| pad.offset))
        .chain(function.labels.iter().map(|label| label.1))
        .collect();
    let labels: BTreeMap<u32, String> = (1..).zip(offsets).map(|(number, at)| (at, format!(".L{number}"))).collect();
    let mut listing =
        Listing { bytes: function.code.len(), ..Listing::empty(module, function.symbol, &function.debug) };
    let mut pending = labels.iter().peekable();
    let label = |(_, name): (_, &String)| Line { text: format!("{name}:"), is_label: true, ..Line::default() };
    for (position, listed) in function.listing.iter().enumerate() {
        listing.lines.extend(std::iter::from_fn(|| pending.next_if(|label| *label.0 <= listed.offset)).map(label));
        let mut line = Line::default();
        for piece in &listed.pieces {
            let name = match *piece {
                Piece::Text(ref text) => {
                    line.text += text;
                    continue;
                }
                Piece::Code(offset) | Piece::Name(Target::Code(offset)) => labels[&offset].clone(),
                Piece::Name(target) => {
                    let (name, comment) = describe(module, function, &labels, target);
                    line.comment = comment;
                    name
                }
            };
            line.names.push(line.text.len()..line.text.len() + name.len());
            line.text += &name;
        }
        let known = function.lines.partition_point(|&(offset, _)| offset <= listed.offset).checked_sub(1);
        line.source_line = known.map_or(0, |index| source_line(module, &function.debug, function.lines[index].1));
        let end = function.listing.get(position + 1).map_or(function.code.len() as u32, |next| next.offset);
        line.references = live_references(module, function, listed.offset + 1..end + 1);
        let is_padding = [".p2align", ".balign"].iter().any(|directive| line.text.starts_with(directive));
        listing.lines.extend((!is_padding).then_some(line));
    }
    listing.lines.extend(pending.map(label));
    listing
}

/// The name of what an instruction refers to, and its contents if they tell something.
fn describe(
    module: &Module,
    function: &CompiledFunction,
    labels: &BTreeMap<u32, String>,
    target: Target,
) -> (String, Option<String>) {
    const SHOWN: usize = 48;
    match target {
        Target::Code(offset) => (labels[&offset].clone(), None),
        Target::Constant(index) => {
            let words = function.constants[index as usize].0.chunks(8);
            let digits = words.map(|word| word.iter().rev().map(|byte| format!("{byte:02x}")).collect::<String>());
            (format!(".constant{index}"), Some(format!("0x{}", digits.collect::<Vec<_>>().join(", 0x"))))
        }
        Target::JumpTable(index) => {
            let targets = &function.jump_tables[index as usize];
            let names: Vec<_> = targets.iter().take(SHOWN / 4).map(|offset| &*labels[offset]).collect();
            (format!(".table{index}"), Some(names.join(" ") + if targets.len() > names.len() { " ..." } else { "" }))
        }
        Target::Place(Place::Label(symbol, label)) => {
            let own = function.labels.iter().find(|own| symbol == function.symbol && own.0 == label);
            (own.map_or_else(|| format!("{}.{label}", module[symbol].name), |own| labels[&own.1].clone()), None)
        }
        Target::Place(Place::Symbol(symbol)) => {
            let string = module[symbol].as_variable().filter(|it| it.is_constant && it.string_unit == Some(1));
            let quoted = string.and_then(|string| string.initializer.as_ref()).map(|contents| {
                let text = contents.bytes.strip_suffix(&[0]).unwrap_or(&contents.bytes);
                let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
                format!("{shown:?}{}", if text.len() > SHOWN { "..." } else { "" })
            });
            (display_name(&module[symbol].name), quoted)
        }
    }
}

/// The roots of the safepoint whose return address is among `offsets`.
fn live_references(module: &Module, function: &CompiledFunction, offsets: Range<u32>) -> Option<Vec<String>> {
    let map = function.stack_map.as_ref()?;
    let records = map.records[map.records.partition_point(|record| record.offset < offsets.start)..].iter();
    let safepoint = records.take_while(|record| record.offset < offsets.end).find_map(|it| it.safepoint.as_ref())?;
    let register = |number: u16| {
        let named = match module.architecture() {
            "aarch64" => gimli::AArch64::register_name(gimli::Register(number)),
            "riscv64" => gimli::RiscV::register_name(gimli::Register(number)),
            "mrisc32" => None,
            _ => gimli::X86_64::register_name(gimli::Register(number)),
        };
        named.map_or_else(|| format!("r{number}"), str::to_lowercase)
    };
    let place = |spot: Spot| match spot {
        Spot::Register(number) => register(number),
        Spot::Address(base, offset) => format!("{}{offset:+}", register(base)),
        Spot::Memory(base, offset) => format!("[{}{offset:+}]", register(base)),
        Spot::Constant(value) => value.to_string(),
    };
    let root = |&(base, own): &(Spot, Spot)| match base == own {
        true => place(own),
        false => format!("{} into {}", place(own), place(base)),
    };
    Some(map.root_lists[safepoint.root_list as usize].iter().map(root).collect())
}
