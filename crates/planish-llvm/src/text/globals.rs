//! The top level of a module: its target, its globals and the headers of its functions.

use planish_ir::{AddressUse, Comdat, Error, Linkage, Result, TlsModel, Visibility};
use rustc_hash::FxHashMap;

use super::lexer::{Kind, Name, Token};
use super::{Names, Parser};
use crate::syntax::attribute::FUNCTION_PLACE;

use crate::syntax::{
    Constant, ConstantKind, DataLayout, FunctionHeader, Global, GlobalKind, LINKAGES, Operand, Shape, TypeId, request,
};

#[derive(Default)]
pub struct Tables<'a> {
    /// The constant that stands for each global.
    names: Names<'a, Operand>,
    comdats: Names<'a, u32>,
    /// Each `blockaddress` constant, with the label that it names.
    pub block_addresses: Vec<(usize, Token<'a>)>,
    /// Whether the module has any, so that `labels` must be kept.
    pub takes_block_addresses: bool,
    /// The position of each labelled block, by its body's index.
    pub labels: FxHashMap<(u32, Name<'a>), u32>,
    /// Each call of an intrinsic, which need not be declared, and its type.
    pub intrinsic_calls: Vec<(Token<'a>, TypeId)>,
}

impl<'a> Parser<'a> {
    pub(super) fn module(&mut self) -> Result<()> {
        self.globals.takes_block_addresses = self.source.contains("blockaddress");
        let (mut layout, mut layout_token) = (String::new(), self.token);
        while let Some(which) = self.one_of(&["source_filename", "target", "module"]) {
            match (which, self.one_of(&["datalayout", "triple", "asm"])) {
                (0, None) => self.unit.source_file = self.assigned_string()?,
                (1, Some(0)) => (layout_token, layout) = (self.peek(), self.assigned_string()?),
                (1, Some(1)) => self.unit.triple = self.assigned_string()?,
                (2, Some(2)) => self.module_assembly()?,
                _ => return Err(self.expected("`target datalayout`, `target triple` or `module asm`")),
            }
        }
        let layout = DataLayout::new(&layout, &self.unit.triple);
        self.unit.types.layout = layout.map_err(|error| self.error_at(layout_token, error))?;
        loop {
            match (self.token.kind, self.word()) {
                (Kind::End, _) => return self.resolve(),
                (Kind::Named(b'%'), _) => self.type_definition()?,
                (Kind::Named(b'@'), _) => self.data_global()?,
                (Kind::Named(b'$'), _) => self.comdat_definition()?,
                (Kind::Named(b'!'), _) => self.node_definition()?,
                (_, "define" | "declare") => self.function_global()?,
                (_, "attributes") => self.group_definition()?,
                (_, "module") => {
                    self.advance();
                    self.expect("asm")?;
                    self.module_assembly()?;
                }
                // Summaries for link-time optimization, and the order of use lists.
                (_, "^" | "uselistorder" | "uselistorder_bb") => self.skip_line(),
                (_, "target" | "source_filename") => {
                    return Err(Error::new("the target and the source file must come before all definitions"));
                }
                (_, word) => {
                    let is_first = self.unit.globals.is_empty() && self.unit.triple.is_empty();
                    return Err(match other_language(word).filter(|_| is_first) {
                        Some(language) => Error::new(format_args!("this looks like {language}, not LLVM IR")),
                        None => self.expected("a definition or declaration"),
                    });
                }
            }
        }
    }

    pub(super) fn skip_line(&mut self) {
        self.lexer.skip_line();
        self.advance();
    }

    fn assigned_string(&mut self) -> Result<String> {
        self.expect("=")?;
        self.string()
    }

    /// Since LLVM 23, the processor may come first, and several lines may follow.
    fn module_assembly(&mut self) -> Result<()> {
        self.skip_arguments()?;
        loop {
            let line = self.assembly()?;
            self.unit.assembly += &line;
            if !self.unit.assembly.is_empty() && !self.unit.assembly.ends_with('\n') {
                self.unit.assembly.push('\n');
            }
            if self.token.kind != Kind::String {
                return Ok(());
            }
        }
    }

    /// Ties up what was used before it was defined.
    fn resolve(&mut self) -> Result<()> {
        for (token, ty) in std::mem::take(&mut self.globals.intrinsic_calls) {
            if self.globals.names.entries[&token.name()].1.is_some() {
                self.add_global(token, Global { ty, ..Self::blank_global() })?;
            }
        }
        self.apply_grouped_alignments();
        self.globals.names.check('@', self.source)?;
        self.globals.comdats.check('$', self.source)?;
        self.nodes.numbered.check('!', self.source)?;
        for (index, label) in std::mem::take(&mut self.globals.block_addresses) {
            let ConstantKind::BlockAddress { function, .. } = self.unit.constants[index].kind else { continue };
            let body = match self.unit.constants[function.0 as usize].kind {
                ConstantKind::Global(global) => match &self.unit.globals[global as usize].kind {
                    GlobalKind::Function(header) => header.body,
                    _ => None,
                },
                _ => None,
            };
            let block = body.and_then(|body| self.globals.labels.get(&(body, label.name())).copied());
            let block = block.ok_or_else(|| self.error_at(label, "the function has no block with this label"))?;
            self.unit.constants[index].kind = ConstantKind::BlockAddress { function, block };
        }
        Ok(())
    }

    fn placeholder(constants: &mut Vec<Constant>) -> Operand {
        constants.push(Constant { ty: TypeId::NONE, kind: ConstantKind::Undef });
        Operand::constant(constants.len() as u32 - 1)
    }

    /// The global that the token at hand names.
    pub(super) fn global_reference(&mut self) -> Operand {
        self.globals.names.refer(self.token, || Self::placeholder(&mut self.unit.constants))
    }

    fn add_global(&mut self, token: Token<'a>, mut global: Global) -> Result<()> {
        let operand = self.globals.names.define('@', token.name(), || Self::placeholder(&mut self.unit.constants));
        let operand = operand.map_err(|error| self.error_at(token, error))?;
        if let Name::Text(name) = token.name() {
            let name = String::from_utf8(name.into_owned());
            global.name = name.map_err(|_| self.error_at(token, "a symbol name that is not UTF-8 is not supported"))?;
        }
        global.position = Some(token.start);
        let ty = self.unit.types.intern(self.unit.types.pointer(global.address_space))?;
        self.unit.constants[operand.0 as usize] =
            Constant { ty, kind: ConstantKind::Global(self.unit.globals.len() as u32) };
        self.unit.globals.push(global);
        Ok(())
    }

    fn new_comdat(comdats: &mut Vec<Comdat>, name: &Name) -> u32 {
        comdats.push(Comdat { name: name.to_string().into(), deduplicate: true });
        comdats.len() as u32 - 1
    }

    fn comdat_definition(&mut self) -> Result<()> {
        let name = self.advance().name();
        let index =
            self.globals.comdats.define('$', name.clone(), || Self::new_comdat(&mut self.unit.comdats, &name))?;
        self.expect("=")?;
        self.expect("comdat")?;
        if self.word() == "largest" {
            return Err(Error::unsupported(request::LARGEST));
        }
        let selection = self.one_of(&["nodeduplicate", "any", "exactmatch", "samesize"]);
        self.unit.comdats[index as usize].deduplicate =
            selection.ok_or_else(|| self.expected("a kind of comdat"))? != 0;
        Ok(())
    }

    fn blank_global() -> Global {
        Global::new(String::new(), TypeId::NONE, GlobalKind::Function(FunctionHeader::default()))
    }

    /// The words that start any global. Tells whether they state a declaration's linkage.
    fn binding(&mut self, global: &mut Global) -> Result<bool> {
        let mut is_declared = false;
        loop {
            match self.word() {
                "appending" => global.linkage = None,
                "dso_local" => global.dso_local = true,
                "hidden" => global.visibility = Visibility::Hidden,
                "protected" => global.visibility = Visibility::Protected,
                "default" | "dso_preemptable" | "dllimport" | "dllexport" => {}
                "thread_local" if self.peek().text == "(" => {
                    self.advance();
                    self.advance();
                    let model = self.one_of(&["localdynamic", "initialexec", "localexec"]);
                    let models = [TlsModel::LocalDynamic, TlsModel::InitialExec, TlsModel::LocalExec];
                    global.thread_local = Some(models[model.ok_or_else(|| self.expected("a thread-local model"))?]);
                    self.expect(")")?;
                    continue;
                }
                "thread_local" => global.thread_local = Some(TlsModel::GeneralDynamic),
                word if let Some(&(_, linkage)) = LINKAGES.iter().find(|entry| entry.0 == word) => {
                    global.linkage = Some(linkage);
                    is_declared = matches!(linkage, Linkage::External | Linkage::ExternWeak);
                }
                _ => return Ok(is_declared),
            }
            self.advance();
        }
    }

    fn address_details(&mut self, global: &mut Global) -> Result<()> {
        if let Some(which) = self.one_of(&["unnamed_addr", "local_unnamed_addr"]) {
            global.address = [AddressUse::Insignificant, AddressUse::InsignificantHere][which];
        }
        global.address_space = self.address_space()?;
        Ok(())
    }

    /// Parses one of the details that follow a variable or a function's parameters, if that is next.
    fn trailing_detail(&mut self, name: Token<'a>, global: &mut Global) -> Result<bool> {
        let idle_marks = ["no_sanitize_address", "no_sanitize_hwaddress", "sanitize_address_dyninit"];
        match self.one_of(&["section", "align", "comdat", "partition", "code_model"]) {
            Some(0) => global.section = Some(self.string()?.into_boxed_str()).filter(|name| !name.is_empty()),
            Some(1) => global.align = Some(self.alignment()?),
            Some(2) => {
                let comdat = |parser: &mut Self| parser.take(Kind::Named(b'$'), "a comdat");
                let name = if self.word() == "(" { self.parenthesized(comdat)? } else { name };
                global.comdat =
                    Some(self.globals.comdats.refer(name, || Self::new_comdat(&mut self.unit.comdats, &name.name())));
            }
            Some(3) => self.string().map(|_| global.refuse(request::PARTITION))?,
            Some(_) => _ = self.string()?,
            None if self.eat("sanitize_memtag") => global.refuse(request::TAGGING),
            None if self.token.kind == Kind::Named(b'!') && self.peek().text != "=" => {
                self.global_attachment(global)?
            }
            None => return Ok(self.one_of(&idle_marks).is_some()),
        }
        Ok(true)
    }

    /// A variable, an alias or an ifunc.
    fn data_global(&mut self) -> Result<()> {
        let name = self.advance();
        self.expect("=")?;
        let mut global = Self::blank_global();
        let is_declared = self.binding(&mut global)?;
        self.address_details(&mut global)?;
        let externally_initialized = self.eat("externally_initialized");
        let which = self.one_of(&["global", "constant", "alias", "ifunc"]);
        let which = which.ok_or_else(|| self.expected("`global`, `constant`, `alias` or `ifunc`"))?;
        global.ty = self.ty()?;
        global.kind = if which < 2 {
            let initializer = if is_declared { None } else { Some(self.constant(global.ty)?) };
            GlobalKind::Variable { is_constant: which == 1, externally_initialized, initializer }
        } else {
            self.expect(",")?;
            // An expression here comes without its type.
            let is_expression = matches!(self.word(), "getelementptr" | "bitcast" | "addrspacecast" | "inttoptr");
            let ty = if is_expression { self.pointer_type()? } else { self.ty()? };
            let target = self.constant(ty)?;
            if which == 2 { GlobalKind::Alias(target) } else { GlobalKind::IFunc(target) }
        };
        while self.eat(",") {
            if !self.trailing_detail(name, &mut global)? {
                return Err(self.expected("a section, comdat or alignment"));
            }
        }
        let mut list = Vec::new();
        self.attributes_at(FUNCTION_PLACE, &mut list)?;
        global.attributes = self.finish_list(list);
        self.add_global(name, global)
    }

    pub(super) fn pointer_type(&mut self) -> Result<TypeId> {
        self.unit.types.intern(self.unit.types.pointer(0))
    }

    fn function_global(&mut self) -> Result<()> {
        let is_defined = self.advance().text == "define";
        let mut global = Self::blank_global();
        while self.token.kind == Kind::Named(b'!') {
            self.global_attachment(&mut global)?;
        }
        // What describes a declaration is not written.
        global.debug.clear();
        self.binding(&mut global)?;
        let (mut header, mut list) =
            (FunctionHeader { convention: self.convention()?, ..Default::default() }, Vec::new());
        self.attributes_at(0, &mut list)?;
        let (result, name) = (self.ty()?, self.take(Kind::Named(b'@'), "the function's name")?);
        let (mut params, mut variadic) = (Vec::new(), false);
        self.open_function();
        self.expect("(")?;
        self.list(")", |parser| {
            variadic = parser.eat("...");
            if !variadic {
                params.push(parser.ty()?);
                parser.attributes_at(params.len() as u32, &mut list)?;
                let name = (parser.token.kind == Kind::Named(b'%')).then(|| parser.advance());
                parser.define_local(name)?;
            }
            Ok(())
        })?;
        global.ty = self.unit.types.intern(Shape::Function { result, params: params.into(), variadic })?;
        self.address_details(&mut global)?;
        loop {
            self.attributes_at(FUNCTION_PLACE, &mut list)?;
            match self.one_of(&["gc", "personality", "prefix", "prologue", "prefalign"]) {
                Some(0) => header.gc = Some(self.string()?.into()),
                Some(1) => header.personality = Some(self.typed_constant()?),
                Some(4) => self.skip_arguments()?,
                Some(_) => self.typed_constant().map(|_| global.refuse(request::PREFIX_DATA))?,
                None if self.trailing_detail(name, &mut global)? => {}
                None => break,
            }
        }
        global.attributes = self.finish_list(list);
        if is_defined {
            header.body = Some(self.bodies.len() as u32);
            self.body().map_err(|error| self.here(error).in_function(&name.name().to_string()))?;
        } else if !matches!(global.linkage, Some(Linkage::External | Linkage::ExternWeak)) {
            return Err(self.error_at(name, "a declared function's linkage must be `external` or `extern_weak`"));
        }
        self.function.is_open = false;
        global.kind = GlobalKind::Function(header);
        self.add_global(name, global)
    }
}

/// The language whose files often start with this word.
fn other_language(word: &str) -> Option<&'static str> {
    match word {
        "int" | "void" | "static" | "typedef" | "namespace" | "template" | "using" => Some("C or C++"),
        "fn" | "pub" | "use" | "mod" => Some("Rust"),
        "func.func" | "llvm.func" => Some("MLIR"),
        "<" => Some("HTML or XML"),
        ".file" | ".text" | ".section" | ".globl" | ".global" | ".intel_syntax" => Some("assembly"),
        _ => None,
    }
}
