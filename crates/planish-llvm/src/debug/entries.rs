//! The DWARF entry for each kind of node.

use gimli::constants::*;
use planish_ir::debug::{Attribute, Child, Entry, EntryId};

use super::Node;
use crate::bitcode::signed;
use crate::syntax::debug::*;

/// An entry under construction, and the node that it is for.
struct Draft<'a> {
    node: Node<'a>,
    entry: Entry<'a>,
}

impl<'a> Draft<'a> {
    fn new(node: Node<'a>, tag: DwTag) -> Self {
        let scope = node.node("scope").real_scope();
        let is_nested = matches!(scope.code, NAMESPACE | COMPOSITE_TYPE | SUBPROGRAM | LEXICAL_BLOCK);
        let parent = if is_nested { scope.entry_id() } else { EntryId::NONE };
        Draft { node, entry: Entry { tag: tag.0, parent, ..Entry::default() } }
    }

    fn tagged(node: Node<'a>) -> Self {
        Draft::new(node, DwTag(node.number("tag") as u16))
    }

    fn set(&mut self, name: DwAt, value: Attribute<'a>) {
        self.entry.attributes.push((name.0, value));
    }

    fn flag(&mut self, name: DwAt, is_set: bool) {
        if is_set {
            self.set(name, Attribute::Flag);
        }
    }

    fn has(&self, flag: u64) -> bool {
        self.node.number("flags") & flag != 0
    }

    fn nonzero(&mut self, name: DwAt, number: u64) {
        if number != 0 {
            self.set(name, Attribute::Unsigned(number));
        }
    }

    fn string(&mut self, name: DwAt, field: &str) {
        if let text @ [_, ..] = self.node.string(field) {
            self.set(name, Attribute::String(text));
        }
    }

    fn refer(&mut self, name: DwAt, node: Node) {
        if let Some(id) = node.entry_id().some() {
            self.set(name, Attribute::Entry(id));
        }
    }

    /// Its name, where it is declared, and its type if that is in `type_field`.
    fn basics(&mut self, type_field: &str) {
        self.string(DW_AT_name, "name");
        self.refer(DW_AT_type, self.node.node(type_field));
        if self.node.number("line") != 0 {
            self.set(DW_AT_decl_file, Attribute::File(self.node.file()));
            self.nonzero(DW_AT_decl_line, self.node.number("line"));
        }
        self.flag(DW_AT_artificial, self.has(flag::ARTIFICIAL));
        // LLVM counts from private, and DWARF from public.
        self.nonzero(DW_AT_accessibility, (4 - (self.node.number("flags") & flag::ACCESS)) % 4);
    }

    fn constant(&mut self, name: DwAt, node: Node, ty: Node) {
        let Some((number, bits)) = node.constant() else { return };
        let mut chain = std::iter::successors(Some(ty), |ty| Some(ty.node("baseType"))).take(32);
        let encoding = chain.find(|ty| ty.code == BASIC_TYPE).map_or(0, |ty| ty.number("encoding"));
        let value = match DwAte(encoding as u8) {
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => Attribute::Signed(number),
            _ => Attribute::Unsigned(number as u64 & u64::MAX >> (64 - bits.clamp(1, 64))),
        };
        self.set(name, value);
    }

    fn own(&mut self, child: Draft<'a>) {
        self.entry.children.push(Child::Own(child.entry));
    }

    fn template_parameters(&mut self) {
        for parameter in self.node.list("templateParams") {
            let mut child = match parameter.code {
                TEMPLATE_TYPE => Draft::new(parameter, DW_TAG_template_type_parameter),
                TEMPLATE_VALUE if parameter.node("value").constant().is_some() => Draft::tagged(parameter),
                _ => continue,
            };
            child.basics("type");
            child.constant(DW_AT_const_value, parameter.node("value"), parameter.node("type"));
            self.own(child);
        }
    }

    /// The result of a function type, and its parameters unless variables will stand for those.
    fn signature(&mut self, ty: Node<'a>, with_parameters: bool) {
        let mut types = ty.list("types");
        types.next().into_iter().for_each(|result| self.refer(DW_AT_type, result));
        for parameter in types.filter(|_| with_parameters) {
            let tag = if parameter.code == 0 { DW_TAG_unspecified_parameters } else { DW_TAG_formal_parameter };
            let mut child = Draft::new(parameter, tag);
            child.refer(DW_AT_type, parameter);
            child.flag(DW_AT_artificial, child.has(flag::ARTIFICIAL));
            self.own(child);
        }
    }
}

/// The first unit's attributes, with the children of all.
pub fn unit<'a>(units: &[Node<'a>]) -> Entry<'a> {
    let mut draft = Draft::new(units[0], DW_TAG_compile_unit);
    draft.string(DW_AT_producer, "producer");
    draft.nonzero(DW_AT_language, units[0].number("language") & 0xffff);
    draft.set(DW_AT_name, Attribute::File(units[0].file()));
    for unit in units {
        let types = unit.list("enums").chain(unit.list("retainedTypes")).filter(|node| node.code != SUBPROGRAM);
        let imports = unit.list("imports").filter(|import| import.node("entity").code == NAMESPACE);
        draft.entry.children.extend(types.chain(imports).map(|node| Child::Shared(node.entry_id())));
    }
    draft.entry
}

pub fn entry(node: Node) -> Entry {
    let mut draft = match node.code {
        DERIVED_TYPE => return derived_type(node).entry,
        COMPOSITE_TYPE => return composite_type(node),
        SUBPROGRAM => return subprogram(node),
        GLOBAL_VARIABLE => return global_variable(node),
        BASIC_TYPE | IMPORTED_ENTITY => Draft::tagged(node),
        SUBROUTINE_TYPE => Draft::new(node, DW_TAG_subroutine_type),
        LEXICAL_BLOCK => Draft::new(node, DW_TAG_lexical_block),
        NAMESPACE => Draft::new(node, DW_TAG_namespace),
        LOCAL_VARIABLE if node.number("arg") != 0 => Draft::new(node, DW_TAG_formal_parameter),
        LOCAL_VARIABLE => Draft::new(node, DW_TAG_variable),
        _ => return Entry::default(),
    };
    draft.basics("type");
    match node.code {
        BASIC_TYPE if draft.entry.tag == DW_TAG_base_type.0 => {
            draft.nonzero(DW_AT_encoding, node.number("encoding"));
            draft.set(DW_AT_byte_size, Attribute::Unsigned(node.bits("size").div_ceil(8)));
        }
        SUBROUTINE_TYPE => {
            draft.flag(DW_AT_prototyped, true);
            draft.signature(node, true);
        }
        NAMESPACE => draft.flag(DW_AT_export_symbols, node.fields.first().is_some_and(|it| it & EXPORTS_SYMBOLS != 0)),
        IMPORTED_ENTITY => draft.refer(DW_AT_import, node.node("entity")),
        _ => {}
    }
    draft.entry
}

fn derived_type(node: Node) -> Draft {
    let mut draft = Draft::tagged(node);
    draft.basics("baseType");
    let offset = node.bits("offset");
    match DwTag(draft.entry.tag) {
        _ if draft.has(flag::STATIC_MEMBER) => {
            draft.flag(DW_AT_external, true);
            draft.flag(DW_AT_declaration, true);
            draft.constant(DW_AT_const_value, node.node("extraData"), node.node("baseType"));
        }
        gimli::DW_TAG_inheritance if draft.has(flag::VIRTUAL) => {
            // The base's offset is in the virtual table, this far before the address that the object holds.
            let mut location = vec![DW_OP_dup.0, DW_OP_deref.0, DW_OP_constu.0];
            let _ = gimli::leb128::write::unsigned(&mut location, offset);
            location.extend([DW_OP_minus.0, DW_OP_deref.0, DW_OP_plus.0]);
            draft.set(DW_AT_data_member_location, Attribute::Expression(location));
            draft.nonzero(DW_AT_virtuality, 1);
        }
        gimli::DW_TAG_member if draft.has(flag::BIT_FIELD) => {
            draft.set(DW_AT_bit_size, Attribute::Unsigned(node.bits("size")));
            draft.set(DW_AT_data_bit_offset, Attribute::Unsigned(offset));
        }
        gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
            draft.set(DW_AT_data_member_location, Attribute::Unsigned(offset / 8))
        }
        gimli::DW_TAG_ptr_to_member_type => draft.refer(DW_AT_containing_type, node.node("extraData")),
        _ => {}
    }
    draft
}

fn composite_type(node: Node) -> Entry {
    let mut draft = Draft::tagged(node);
    let (tag, discriminator) = (DwTag(draft.entry.tag), node.node("discriminator"));
    if tag != DW_TAG_variant_part {
        draft.basics("baseType");
    }
    if draft.has(flag::DECLARATION) {
        draft.flag(DW_AT_declaration, true);
    } else if !matches!(tag, gimli::DW_TAG_array_type | gimli::DW_TAG_variant_part) {
        draft.set(DW_AT_byte_size, Attribute::Unsigned(node.bits("size") / 8));
        draft.nonzero(DW_AT_alignment, node.number("align") / 8);
    }
    draft.flag(DW_AT_GNU_vector, draft.has(flag::VECTOR));
    draft.flag(DW_AT_enum_class, draft.has(flag::ENUM_CLASS));
    draft.refer(DW_AT_containing_type, node.node("vtableHolder"));
    let passing = [(flag::PASS_BY_VALUE, DW_CC_pass_by_value), (flag::PASS_BY_REFERENCE, DW_CC_pass_by_reference)];
    draft.nonzero(DW_AT_calling_convention, passing.iter().find(|it| draft.has(it.0)).map_or(0, |it| it.1.0.into()));
    if let Some(id) = discriminator.entry_id().some() {
        draft.entry.children.push(Child::Shared(id));
        draft.refer(DW_AT_discr, discriminator);
    }
    for element in node.list("elements") {
        let child = match element.code {
            SUBRANGE => subrange(element),
            ENUMERATOR => enumerator(element),
            DERIVED_TYPE if tag == DW_TAG_variant_part => {
                let mut variant = Draft::new(element, DW_TAG_variant);
                variant.constant(DW_AT_discr_value, element.node("extraData"), discriminator.node("baseType"));
                variant.own(derived_type(element));
                variant
            }
            DERIVED_TYPE if element.number("flags") & flag::STATIC_MEMBER == 0 => derived_type(element),
            _ => {
                draft.entry.children.push(Child::Shared(element.entry_id()));
                continue;
            }
        };
        draft.own(child);
    }
    draft.template_parameters();
    draft.entry
}

fn subrange(node: Node) -> Draft {
    let mut draft = Draft::new(node, DW_TAG_subrange_type);
    for (name, field) in [(DW_AT_count, "count"), (DW_AT_lower_bound, "lowerBound"), (DW_AT_upper_bound, "upperBound")]
    {
        match node.node(field).constant() {
            Some((-1, _)) if name == DW_AT_count => {}
            Some((number @ 0.., _)) => draft.set(name, Attribute::Unsigned(number as u64)),
            Some((number, _)) => draft.set(name, Attribute::Signed(number)),
            None => {}
        }
    }
    draft
}

fn enumerator(node: Node) -> Draft {
    let mut draft = Draft::new(node, DW_TAG_enumerator);
    draft.basics("");
    // Bitcode has the bits zero-extended from their width, which text leaves out.
    let (number, spare) = (signed(node.number("value")), 64 - node.fields.get(1).map_or(0, |&bits| bits.min(64)));
    let value = match node.fields.first().is_some_and(|marks| marks & IS_UNSIGNED != 0) {
        true => Attribute::Unsigned(number),
        false => Attribute::Signed((number << (spare % 64)) as i64 >> (spare % 64)),
    };
    draft.set(DW_AT_const_value, value);
    draft
}

fn subprogram(node: Node) -> Entry {
    let mut draft = Draft::new(node, DW_TAG_subprogram);
    let (flags, declaration) = (node.number("spFlags"), node.node("declaration"));
    if declaration.string("linkageName") != node.string("linkageName") {
        draft.string(DW_AT_linkage_name, "linkageName");
    }
    if declaration.code == SUBPROGRAM {
        draft.entry.parent = EntryId::NONE;
        draft.refer(DW_AT_specification, declaration);
        return draft.entry;
    }
    draft.basics("");
    draft.signature(node.node("type"), flags & flag::DEFINITION == 0);
    draft.flag(DW_AT_declaration, flags & flag::DEFINITION == 0);
    draft.flag(DW_AT_external, flags & flag::LOCAL_TO_UNIT == 0);
    draft.flag(DW_AT_main_subprogram, flags & flag::MAIN != 0);
    draft.flag(DW_AT_prototyped, draft.has(flag::PROTOTYPED));
    draft.flag(DW_AT_noreturn, draft.has(flag::NO_RETURN));
    if flags & flag::VIRTUALITY != 0 {
        let mut slot = vec![DW_OP_constu.0];
        let _ = gimli::leb128::write::unsigned(&mut slot, node.number("virtualIndex"));
        draft.nonzero(DW_AT_virtuality, flags & flag::VIRTUALITY);
        draft.set(DW_AT_vtable_elem_location, Attribute::Expression(slot));
        draft.refer(DW_AT_containing_type, node.node("containingType"));
    }
    draft.template_parameters();
    draft.entry
}

fn global_variable(node: Node) -> Entry {
    let mut draft = Draft::new(node, DW_TAG_variable);
    draft.string(DW_AT_linkage_name, "linkageName");
    if node.node("declaration").code == DERIVED_TYPE {
        draft.refer(DW_AT_specification, node.node("declaration"));
        return draft.entry;
    }
    draft.basics("type");
    draft.flag(DW_AT_external, node.number("isLocal") == 0);
    draft.flag(DW_AT_declaration, node.number("isDefinition") == 0);
    draft.entry
}
