//! A function's header, its blocks, and the instructions that join or leave them.

use planish_ir::{
    Access, Align, AsmId, Block, BytesId, Flags, FnFlags, Function, IdSet, Op, Place, SymbolId, Tail, TbaaId, Type,
    Value,
};

use super::constants::{Name, Quoted, scalar, wide};
use super::signature::{group_type, groups, result_type};
use super::statepoints;
use super::{Printer, put};

impl Printer<'_> {
    pub(super) fn function(&mut self, id: SymbolId, body: Option<&Function>) {
        let module = self.module;
        let (symbol, header, signature) = (&module[id], module.function(id), module.signature_of(id));
        self.text.push_str(if body.is_some() { "define " } else { "declare " });
        self.binding(symbol, body.is_some());
        self.text.pop();
        self.result(signature);
        put!(self, " @{}(", Name(&symbol.name));
        let (mut position, mut prologue) = (0, String::new());
        for group in groups(&signature.params) {
            self.text.push_str(if position > 0 { ", " } else { "" });
            self.param(group, signature);
            match body.and_then(|body| body.params.get(position..position + group.len())) {
                Some([only]) => put!(self, " %{only:?}"),
                Some(parts) => {
                    put!(self, " %group{position}");
                    for (index, part) in parts.iter().enumerate() {
                        prologue +=
                            &format!("  %{part:?} = extractvalue {} %group{position}, {index}\n", group_type(group));
                    }
                }
                None => {}
            }
            position += group.len();
        }
        if signature.variadic_after.is_some() {
            self.text.push_str(if position > 0 { ", ..." } else { "..." });
        }
        put!(self, ") {}", Self::address_use(symbol));
        self.text.pop();
        let broken = if body.is_some_and(|body| body.may_spin) { FnFlags::MUST_PROGRESS } else { FnFlags::empty() };
        self.function_attributes(signature, signature.flags - broken, Some(&module.attributes[header.attributes]));
        self.placement(symbol, body.is_some(), " ");
        if symbol.align != Align::ONE {
            put!(self, " align {}", symbol.align.bytes());
        }
        if let Some(strategy) = &header.gc {
            put!(self, " gc {}", Quoted(strategy.as_bytes()));
        }
        let Some(body) = body else { return self.text.push('\n') };
        if let Some(personality) = header.personality {
            put!(self, " personality ptr @{}", Name(&module[personality].name));
        }
        put!(self, " {{\n{:?}:\n{prologue}", Function::ENTRY);
        self.blocks(body);
        self.text.push_str("}\n");
    }

    fn blocks(&mut self, body: &Function) {
        self.cfg.compute(body);
        self.last_statepoint = None;
        let blocks: Vec<_> = match self.locs {
            Some(_) => self.cfg.order().to_vec(),
            None => body.blocks().filter(|&block| self.cfg.is_reachable(block)).collect(),
        };
        let mut slots = IdSet::default();
        let operands = blocks.iter().flat_map(|&block| body.insts(block)).flat_map(|value| body.operands(value));
        operands.filter(|&&operand| body[operand].op == Op::Slot).for_each(|&slot| _ = slots.insert(slot));
        for slot in slots.iter() {
            put!(
                self,
                "  %{slot:?} = alloca {}, align {}\n",
                statepoints::slot_type(self.module, body, slot),
                body[slot].align().bytes()
            );
        }
        let mut edge_counts = rustc_hash::FxHashMap::<(Block, Block), usize>::default();
        for &block in &blocks {
            body.successors(block).for_each(|successor| *edge_counts.entry((block, successor)).or_default() += 1);
        }
        for block in blocks {
            if block != Function::ENTRY {
                put!(self, "\n{block:?}:\n");
            }
            let mut invoked = self.statepoint_into(body, block);
            for value in body.insts(block) {
                self.locs.iter_mut().for_each(|locs| locs.push((self.text.len(), body[value].loc)));
                let arriving_from = invoked.take_if(|_| body[value].op != Op::Phi);
                if let Some(call) = arriving_from.filter(|_| body[value].op != Op::LandingPad) {
                    self.statepoint_result(body, call);
                }
                match body[value].op {
                    Op::LandingPad if arriving_from.is_some() => {
                        self.last_statepoint = Some(value);
                        self.instruction(body, value);
                    }
                    Op::Call if self.relocation(body, block, value) => {}
                    Op::Phi => {
                        // LLVM wants an operand for each edge.
                        let incoming = body.incoming(value).flat_map(|(from, operand)| {
                            let count = edge_counts.get(&(from, block)).copied().unwrap_or(0);
                            std::iter::repeat_n(format!("[ {}, %{from:?} ]", self.operand(body, operand)), count)
                        });
                        let incoming = incoming.collect::<Vec<_>>().join(", ");
                        put!(self, "  %{value:?} = phi {} {incoming}", body.ty(value));
                    }
                    op if op.is_call() => self.call(body, block, value),
                    op if op.is_terminator() => self.terminator(body, block, value),
                    _ => self.instruction(body, value),
                }
                if body[value].op.is_terminator() {
                    self.branch_hints(body, block, value);
                }
                self.text.push('\n');
                if body[value].op == Op::Call && body[value].tail() == Tail::Must {
                    match body.ty(value) {
                        Type::VOID => put!(self, "  ret void\n"),
                        _ => self.text += &format!("  ret {}\n", self.typed(body, value)),
                    }
                    break;
                }
            }
        }
    }

    pub(super) fn operand(&self, body: &Function, value: Value) -> String {
        let inst = &body[value];
        match inst.op {
            Op::Const => scalar(inst.ty, inst.word().into()),
            Op::WideConst => wide(inst.ty, &self.module.bytes[BytesId(inst.payload())]),
            Op::Undef => "undef".to_owned(),
            Op::Poison => "poison".to_owned(),
            Op::Symbol => self.address(Place::Symbol(inst.symbol()), inst.word() as i64),
            Op::BlockAddress => self.address(Place::Label(inst.symbol(), inst.word() as u32), 0),
            Op::Asm => {
                let asm = &self.module.asms[AsmId(inst.payload())];
                let marks = [
                    (asm.has_side_effects, " sideeffect"),
                    (asm.aligns_stack, " alignstack"),
                    (asm.intel_dialect, " inteldialect"),
                    (asm.can_unwind, " unwind"),
                ];
                let marks: String = marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
                format!("asm{marks} {}, {}", Quoted(asm.template.as_bytes()), Quoted(asm.constraints.as_bytes()))
            }
            _ => format!("%{value:?}"),
        }
    }

    pub(super) fn type_of(&self, body: &Function, value: Value) -> String {
        match body[value].op {
            Op::LandingPad => "{ ptr, i32 }".to_owned(),
            op if op.is_call() => result_type(&self.module.signatures[body[value].signature()]),
            _ => body.ty(value).to_string(),
        }
    }

    pub(super) fn typed(&self, body: &Function, value: Value) -> String {
        format!("{} {}", self.type_of(body, value), self.operand(body, value))
    }

    pub(super) fn typed_list(&self, body: &Function, values: &[Value]) -> String {
        values.iter().map(|&value| self.typed(body, value)).collect::<Vec<_>>().join(", ")
    }

    /// Prints what builds an aggregate of `parts`, in temporaries named after `name`, and gives the last.
    fn pack(&mut self, body: &Function, ty: &str, name: &str, parts: &[Value]) -> String {
        parts.iter().enumerate().fold("poison".to_owned(), |so_far, (index, &part)| {
            let part = self.typed(body, part);
            put!(self, "  %{name}.{index} = insertvalue {ty} {so_far}, {part}, {index}\n");
            format!("%{name}.{index}")
        })
    }

    fn terminator(&mut self, body: &Function, block: Block, value: Value) {
        let labels: Vec<_> = body.successors(block).map(|successor| format!("label %{successor:?}")).collect();
        let (op, operands) = (body[value].op, body.operands(value));
        let line = match (op, operands) {
            (Op::Jump, _) => format!("br {}", labels.join(", ")),
            (Op::Branch, &[condition]) => format!("br {}, {}", self.typed(body, condition), labels.join(", ")),
            (Op::Switch, [condition, cases @ ..]) => {
                let cases = cases.iter().zip(&labels[1..]);
                let cases: String =
                    cases.map(|(&case, label)| format!("    {}, {label}\n", self.typed(body, case))).collect();
                format!("switch {}, {} [\n{cases}  ]", self.typed(body, *condition), labels[0])
            }
            (Op::IndirectJump, &[address]) => {
                format!("indirectbr {}, [{}]", self.typed(body, address), labels.join(", "))
            }
            (Op::Return, []) => "ret void".to_owned(),
            (Op::Return, &[only]) => format!("ret {}", self.typed(body, only)),
            (Op::Return | Op::Resume, _) => {
                let types: Vec<_> = operands.iter().map(|&operand| body.ty(operand).to_string()).collect();
                let ty = format!("{{ {} }}", types.join(", "));
                let packed = self.pack(body, &ty, &format!("{value:?}"), operands);
                format!("{} {ty} {packed}", if op == Op::Return { "ret" } else { "resume" })
            }
            _ => "unreachable".to_owned(),
        };
        put!(self, "  {line}");
    }

    fn branch_hints(&mut self, body: &Function, block: Block, terminator: Value) {
        let (edges, op) = (body.edges(block), body[terminator].op);
        if edges.len() > 1 && edges.iter().any(|edge| edge.weight != 0) {
            let weights: String = edges.iter().map(|edge| format!(", i32 {}", edge.weight)).collect();
            self.attach("prof", format!("!\"branch_weights\"{weights}"));
        }
        if matches!(op, Op::Branch | Op::Switch) && body[terminator].flags.contains(Flags::UNPREDICTABLE) {
            self.attach("unpredictable", String::new());
        }
    }

    fn call(&mut self, body: &Function, block: Block, value: Value) {
        let (inst, operands) = (&body[value], body.operands(value));
        let signature = &self.module.signatures[inst.signature()];
        let (mut rest, mut arguments) = (&operands[1..], Vec::new());
        for group in groups(signature.arguments()) {
            arguments.push(match rest.split_off(..group.len()).unwrap_or_default() {
                &[only] => self.operand(body, only),
                parts => self.pack(body, &group_type(group), &format!("{value:?}.{}", arguments.len()), parts),
            });
        }
        let explicit = signature.site.filter(|site| site.is_explicit);
        match explicit {
            Some(site) => self.statepoint(body, value, site, &arguments),
            None => self.plain_call(body, value, &arguments),
        }
        self.text += &self.bundles(body, value);
        let labels: Vec<_> = body.successors(block).map(|successor| format!("label %{successor:?}")).collect();
        match inst.op {
            Op::Invoke => put!(self, " to {}", labels.join(" unwind ")),
            Op::AsmGoto => put!(self, " to {} [{}]", labels[0], labels[1..].join(", ")),
            _ if explicit.is_some() => {
                self.text.push('\n');
                self.statepoint_result(body, value);
                self.last_statepoint = Some(value);
            }
            _ => {}
        }
    }

    fn plain_call(&mut self, body: &Function, value: Value, arguments: &[String]) {
        let (inst, operands) = (&body[value], body.operands(value));
        let signature = &self.module.signatures[inst.signature()];
        self.text.push_str("  ");
        if inst.ty != Type::VOID {
            put!(self, "%{value:?} = ");
        }
        self.text.push_str(match (inst.op, inst.tail()) {
            (Op::Invoke, _) => "invoke",
            (Op::AsmGoto, _) => "callbr",
            (_, Tail::No) => "call",
            (_, Tail::May) => "tail call",
            (_, Tail::Must) => "musttail call",
            (_, Tail::Never) => "notail call",
        });
        if inst.op == Op::Call && inst.ty.lane().is_float() {
            self.text.push_str(&super::instruction::fast_math(inst.flags));
        }
        self.result(signature);
        if let Some(named) = signature.variadic_after {
            let types: String =
                groups(&signature.params[..named as usize]).map(|group| group_type(group) + ", ").collect();
            put!(self, " ({types}...)");
        }
        let callee = self.operand(body, operands[0]);
        put!(self, " {callee}(");
        for (position, (group, argument)) in groups(signature.arguments()).zip(arguments).enumerate() {
            self.text.push_str(if position > 0 { ", " } else { "" });
            self.param(group, signature);
            put!(self, " {argument}");
        }
        if inst.op == Op::Call && inst.tail() == Tail::Must && signature.variadic_after.is_some() {
            self.text.push_str(if arguments.is_empty() { "..." } else { ", ..." });
        }
        self.text.push(')');
        self.function_attributes(signature, signature.flags, None);
    }

    pub(super) fn attach(&mut self, kind: &str, fields: String) {
        let node = self.nodes.number(fields);
        put!(self, ", !{kind} !{node}");
    }

    /// `loaded` is void for a store.
    pub(super) fn access_metadata(&mut self, access: &Access, loaded: Type) {
        if let Some(tag) = access.tbaa {
            let (base, scalar) = (self.tbaa_node(tag.base), self.tbaa_node(tag.scalar));
            self.attach("tbaa", format!("!{base}, !{scalar}, i64 {}", tag.offset));
        }
        if let Some(range) = access.range.filter(|_| loaded.is_int() && loaded.fits_word()) {
            let [start, end] = [range.start, range.end].map(|bound| scalar(loaded, bound.into()));
            self.attach("range", format!("{loaded} {start}, {loaded} {end}"));
        }
        if loaded.is_pointer() && access.pointer_align != Align::ONE {
            self.attach("align", format!("i64 {}", access.pointer_align.bytes()));
        }
        if loaded.is_pointer() && access.dereferenceable > 0 {
            self.attach("dereferenceable", format!("i64 {}", access.dereferenceable));
        }
        let marks = [
            ("nonnull", access.nonnull && loaded.is_pointer()),
            ("noundef", access.noundef && loaded != Type::VOID),
            ("invariant.load", access.invariant && loaded != Type::VOID),
        ];
        marks.iter().filter(|mark| mark.1).for_each(|mark| self.attach(mark.0, String::new()));
        if access.nontemporal {
            self.attach("nontemporal", "i32 1".to_owned());
        }
    }

    fn tbaa_node(&mut self, root: TbaaId) -> usize {
        let mut pending = vec![root];
        while let Some(&id) = pending.last() {
            let ty = &self.module.tbaa_types[id];
            if self.tbaa_nodes.contains_key(&id) {
                pending.pop();
            } else if let Some(field) = ty.fields.iter().find(|field| !self.tbaa_nodes.contains_key(&field.0)) {
                pending.push(field.0);
            } else {
                let fields =
                    ty.fields.iter().map(|(field, offset)| format!(", !{}, i64 {offset}", self.tbaa_nodes[field]));
                let node = self.nodes.number(format!("!{}{}", Quoted(ty.name.as_bytes()), fields.collect::<String>()));
                self.tbaa_nodes.insert(id, node);
            }
        }
        self.tbaa_nodes[&root]
    }
}
