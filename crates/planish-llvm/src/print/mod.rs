//! Prints our IR as LLVM text that means the same.
//!
//! Variables are printed as bytes and addresses, and address arithmetic in bytes, so the text has few named types.
//! Intrinsics that stand for operations are called without a declaration, which LLVM supplies.

mod constants;
mod function;
mod instruction;
mod signature;
mod statepoints;

use std::collections::BTreeMap;

use planish_ir::{
    AddressUse, Block, Cfg, Function, IdSet, Initializer, Keep, Linkage, Loc, Module, Program, RelocationModel,
    Structor, Symbol, SymbolId, SymbolKind, TbaaId, TlsModel, Variable, Visibility,
};
use rustc_hash::FxHashMap;

use crate::syntax::LINKAGES;
use constants::{Name, Quoted};

/// Appends to the printer's text, which cannot fail.
macro_rules! put {
    ($printer:expr, $($format:tt)*) => {{
        let _ = std::fmt::Write::write_fmt(&mut $printer.text, format_args!($($format)*));
    }};
}
use put;

/// Lines that are numbered in the order of their first use.
#[derive(Default)]
struct Numbered {
    lines: Vec<String>,
    numbers: FxHashMap<String, usize>,
}

impl Numbered {
    fn number(&mut self, line: String) -> usize {
        *self.numbers.entry(line).or_insert_with_key(|line| {
            self.lines.push(line.clone());
            self.lines.len() - 1
        })
    }
}

struct Printer<'a> {
    module: &'a Module,
    text: String,
    attribute_groups: Numbered,
    nodes: Numbered,
    tbaa_nodes: FxHashMap<TbaaId, usize>,
    /// The size of each named type.
    type_sizes: BTreeMap<&'a str, u64>,
    /// The block of each label that is reachable.
    labels: FxHashMap<(SymbolId, u32), Block>,
    cfg: Cfg,
    /// The explicit statepoint, or the landing pad of one, that was printed last.
    last_statepoint: Option<planish_ir::Value>,
    /// If it is wanted, the source location of the text from each offset on.
    locs: Option<Vec<(usize, Loc)>>,
}

/// The live part of a program, as a whole module.
pub fn print(program: &Program) -> Vec<u8> {
    let (module, live) = (&program.module, program.live_symbols());
    let mut printer = Printer::new(module);
    let symbols: Vec<_> = module.symbol_ids().into_iter().filter(|&symbol| live.contains(symbol)).collect();
    symbols.iter().filter_map(|&symbol| program.body(symbol)).for_each(|body| printer.note_labels(body));
    printer.comdats(&symbols);
    for &symbol in &symbols {
        printer.data_symbol(&module[symbol]);
    }
    printer.lists(&symbols);
    for &symbol in symbols.iter().filter(|&&symbol| module[symbol].as_function().is_some()) {
        if module[symbol].intrinsic().is_some_and(|name| name.starts_with(planish_ir::RELOCATED)) {
            continue;
        }
        printer.text.push('\n');
        printer.function(symbol, program.body(symbol));
    }
    printer.module_flags();
    printer.tables();
    let rest = std::mem::take(&mut printer.text);
    printer.preamble();
    printer.text.push_str(&rest);
    printer.text.into_bytes()
}

/// One function, with the attributes and metadata that it refers to.
pub fn print_function(module: &Module, function: &Function) -> String {
    let mut printer = Printer::new(module);
    printer.note_labels(function);
    printer.function(function.symbol, Some(function));
    printer.tables();
    printer.text
}

/// The lines of one function, each with its source location. Blocks come in reverse postorder.
pub fn print_lines(module: &Module, function: &Function) -> Vec<(String, Loc)> {
    let mut printer = Printer { locs: Some(vec![(0, Loc::NONE)]), ..Printer::new(module) };
    printer.note_labels(function);
    printer.function(function.symbol, Some(function));
    let (text, locs) = (printer.text, printer.locs.unwrap_or_default());
    let ends = locs.iter().skip(1).map(|next| next.0).chain([text.len()]);
    let lines =
        locs.iter().zip(ends).flat_map(|(&(start, loc), end)| text[start..end].lines().map(move |it| (it, loc)));
    lines.filter(|line| !line.0.is_empty()).map(|(line, loc)| (line.to_owned(), loc)).collect()
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module) -> Self {
        let (text, attribute_groups, nodes, tbaa_nodes, type_sizes, labels, cfg) = Default::default();
        Printer {
            module,
            text,
            attribute_groups,
            nodes,
            tbaa_nodes,
            type_sizes,
            labels,
            cfg,
            last_statepoint: None,
            locs: None,
        }
    }

    fn note_labels(&mut self, function: &Function) {
        if !function.labels.is_empty() {
            self.cfg.compute(function);
            let reachable = function.labels.iter().filter(|label| self.cfg.is_reachable(label.1));
            self.labels.extend(reachable.map(|&(label, block)| ((function.symbol, label), block)));
        }
    }

    fn preamble(&mut self) {
        let module = self.module;
        let lines = [
            ("source_filename =", &module.source_file),
            ("target datalayout =", &module.data_layout),
            ("target triple =", &module.triple),
        ];
        for (start, value) in lines.into_iter().filter(|line| !line.1.is_empty()) {
            put!(self, "{start} {}\n", Quoted(value.as_bytes()));
        }
        for line in module.assembly.lines() {
            put!(self, "module asm {}\n", Quoted(line.as_bytes()));
        }
        for (name, size) in &self.type_sizes {
            put!(self, "%{} = type {{ [{size} x i8] }}\n", Name(name));
        }
        self.text.push('\n');
    }

    fn comdats(&mut self, symbols: &[SymbolId]) {
        let mut printed = IdSet::default();
        for id in symbols.iter().filter_map(|&symbol| self.module[symbol].comdat).filter(|&id| printed.insert(id)) {
            let comdat = &self.module.comdats[id];
            put!(
                self,
                "${} = comdat {}\n",
                Name(&comdat.name),
                if comdat.deduplicate { "any" } else { "nodeduplicate" }
            );
        }
    }

    /// What comes before the type in the line of any symbol.
    fn binding(&mut self, symbol: &Symbol, is_defined: bool) {
        if (is_defined && symbol.linkage != Linkage::External) || symbol.linkage == Linkage::ExternWeak {
            put!(self, "{} ", LINKAGES.iter().find(|entry| entry.1 == symbol.linkage).map_or("", |entry| entry.0));
        } else if !is_defined && symbol.as_variable().is_some() {
            self.text.push_str("external ");
        }
        self.text.push_str(match symbol.visibility {
            _ if symbol.linkage.is_local() && is_defined => "",
            Visibility::Hidden => "hidden ",
            Visibility::Protected => "protected ",
            Visibility::Default if symbol.dso_local => "dso_local ",
            Visibility::Default => "",
        });
        self.text.push_str(match symbol.thread_local {
            None => "",
            Some(TlsModel::GeneralDynamic) => "thread_local ",
            Some(TlsModel::LocalDynamic) => "thread_local(localdynamic) ",
            Some(TlsModel::InitialExec) => "thread_local(initialexec) ",
            Some(TlsModel::LocalExec) => "thread_local(localexec) ",
        });
    }

    fn address_use(symbol: &Symbol) -> &'static str {
        match symbol.address {
            AddressUse::Significant => "",
            AddressUse::InsignificantHere => "local_unnamed_addr ",
            AddressUse::Insignificant => "unnamed_addr ",
        }
    }

    /// The section and the comdat, each after `separator`.
    fn placement(&mut self, symbol: &Symbol, is_defined: bool, separator: &str) {
        if let Some(section) = &symbol.section {
            put!(self, "{separator}section {}", Quoted(section.as_bytes()));
        }
        if let Some(comdat) = symbol.comdat.filter(|_| is_defined && symbol.linkage != Linkage::AvailableExternally) {
            put!(self, "{separator}comdat(${})", Name(&self.module.comdats[comdat].name));
        }
    }

    fn data_symbol(&mut self, symbol: &Symbol) {
        if symbol.as_function().is_some() {
            return;
        }
        put!(self, "@{} = ", Name(&symbol.name));
        self.binding(symbol, symbol.is_defined());
        self.text.push_str(Self::address_use(symbol));
        match &symbol.kind {
            SymbolKind::Variable(variable) => {
                self.variable(variable);
                self.placement(symbol, symbol.is_defined(), ", ");
                put!(self, ", align {}\n", symbol.align.bytes());
            }
            &SymbolKind::Alias { target, offset, size } => {
                let address = self.address(planish_ir::Place::Symbol(target), offset);
                let pointer = if offset == 0 { "ptr " } else { "" };
                match self.module[target].as_variable() {
                    Some(_) => put!(self, "alias [{size} x i8], {pointer}{address}\n"),
                    None => put!(self, "alias void (), {pointer}{address}\n"),
                }
            }
            SymbolKind::IFunc { resolver } => {
                put!(self, "ifunc void (), ptr @{}\n", Name(&self.module[*resolver].name))
            }
            SymbolKind::Function(_) => {}
        }
    }

    fn variable(&mut self, variable: &Variable) {
        if variable.externally_initialized {
            self.text.push_str("externally_initialized ");
        }
        self.text.push_str(if variable.is_constant { "constant " } else { "global " });
        let Some(initializer) = &variable.initializer else { return put!(self, "[{} x i8]", variable.size) };
        match &self.pieces(initializer, variable.size)[..] {
            [] => put!(self, "[0 x i8] zeroinitializer"),
            [(ty, value)] => put!(self, "{ty} {value}"),
            pieces => {
                let types: Vec<_> = pieces.iter().map(|piece| &*piece.0).collect();
                let values: Vec<_> = pieces.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
                put!(self, "<{{ {} }}> <{{ {} }}>", types.join(", "), values.join(", "));
            }
        }
    }

    /// The type and the value of each run of bytes and each address.
    fn pieces(&self, initializer: &Initializer, size: u64) -> Vec<(String, String)> {
        const LONG_RUN_OF_ZEROS: u64 = 64;
        let (mut pieces, mut start) = (Vec::new(), 0);
        for address in initializer.addresses.iter().map(Some).chain([None]) {
            let end = address.map_or(size, |address| address.offset);
            let stored = initializer.bytes.get(start as usize..).unwrap_or_default();
            let mut bytes = stored[..stored.len().min((end - start) as usize)].to_vec();
            let mut zeros = end - start - bytes.len() as u64;
            if !bytes.is_empty() {
                if zeros < LONG_RUN_OF_ZEROS {
                    bytes.resize(bytes.len() + std::mem::take(&mut zeros) as usize, 0);
                }
                pieces.push((format!("[{} x i8]", bytes.len()), format!("c{}", Quoted(&bytes))));
            }
            if zeros > 0 {
                pieces.push((format!("[{zeros} x i8]"), "zeroinitializer".to_owned()));
            }
            if let Some(address) = address {
                pieces.push(self.data_address(address));
                start = end + u64::from(address.size);
            }
        }
        pieces
    }

    fn lists(&mut self, symbols: &[SymbolId]) {
        let module = self.module;
        let pointer = |symbol: Option<SymbolId>| match symbol {
            Some(symbol) => format!("ptr @{}", Name(&module[symbol].name)),
            None => "ptr null".to_owned(),
        };
        let kept = |keep| symbols.iter().filter(|&&id| module[id].keep == keep).map(|&id| pointer(Some(id))).collect();
        let entry = |Structor { priority, function, key }: &Structor| {
            format!("{{ i32, ptr, ptr }} {{ i32 {priority}, {}, {} }}", pointer(Some(*function)), pointer(*key))
        };
        let lists: [(_, _, Vec<String>, _); 4] = [
            ("used", "ptr", kept(Keep::InProgram), ", section \"llvm.metadata\""),
            ("compiler.used", "ptr", kept(Keep::InObject), ", section \"llvm.metadata\""),
            ("global_ctors", "{ i32, ptr, ptr }", module.constructors.iter().map(entry).collect(), ""),
            ("global_dtors", "{ i32, ptr, ptr }", module.destructors.iter().map(entry).collect(), ""),
        ];
        for (name, ty, entries, section) in lists.into_iter().filter(|list| !list.2.is_empty()) {
            put!(
                self,
                "@llvm.{name} = appending global [{} x {ty}] [{}]{section}\n",
                entries.len(),
                entries.join(", ")
            );
        }
    }

    fn module_flags(&mut self) {
        let flags = &self.module.flags;
        let code_model = crate::syntax::CODE_MODELS.iter().position(|&name| Some(name) == flags.code_model.as_deref());
        // How the linker of modules merges it, its name, and its value.
        let all = [
            (8, "PIC Level", (flags.relocation_model != RelocationModel::Static).then_some(2)),
            (7, "PIE Level", (flags.relocation_model == RelocationModel::Pie).then_some(2)),
            (1, "Code Model", code_model),
            (1, "SemanticInterposition", flags.semantic_interposition.then_some(1)),
            (7, "RtLibUseGOT", flags.runtime_uses_got.then_some(1)),
            (8, "cf-protection-branch", flags.protect_branches.then_some(1)),
            (8, "cf-protection-return", flags.protect_returns.then_some(1)),
        ];
        let nodes = all.into_iter().filter_map(|(merge, name, value)| {
            Some(format!("!{}", self.nodes.number(format!("i32 {merge}, !\"{name}\", i32 {}", value?))))
        });
        let nodes = nodes.collect::<Vec<_>>().join(", ");
        put!(self, "\n!llvm.module.flags = !{{{nodes}}}\n");
    }

    fn tables(&mut self) {
        for (number, group) in self.attribute_groups.lines.iter().enumerate() {
            put!(self, "attributes #{number} = {{{group} }}\n");
        }
        for (number, fields) in self.nodes.lines.iter().enumerate() {
            put!(self, "!{number} = !{{{fields}}}\n");
        }
    }
}
