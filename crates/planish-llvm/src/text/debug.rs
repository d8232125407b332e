//! The nodes and records of debug information, which become what bitcode has for them.

use std::sync::LazyLock;

use gimli::constants::*;
use planish_ir::{Result, Type};
use rustc_hash::FxHashMap;

use super::Parser;
use super::lexer::Kind;
use crate::syntax::debug::*;
use crate::syntax::metadata::code;
use crate::syntax::{Operand, Shape};

/// The number of each keyword. One that is not here is 0, which is no operation and sets no flag.
static KEYWORDS: LazyLock<FxHashMap<&str, u64>> = LazyLock::new(|| {
    let own = [
        ("true", 1),
        ("FullDebug", 1),
        ("LineTablesOnly", 2),
        ("DebugDirectivesOnly", 3),
        ("DW_OP_LLVM_fragment", FRAGMENT),
        ("DIFlagPrivate", 1),
        ("DIFlagProtected", 2),
        ("DIFlagPublic", 3),
        ("DIFlagFwdDecl", flag::DECLARATION),
        ("DIFlagVirtual", flag::VIRTUAL),
        ("DIFlagArtificial", flag::ARTIFICIAL),
        ("DIFlagPrototyped", flag::PROTOTYPED),
        ("DIFlagObjectPointer", flag::OBJECT_POINTER),
        ("DIFlagVector", flag::VECTOR),
        ("DIFlagStaticMember", flag::STATIC_MEMBER),
        ("DIFlagBitField", flag::BIT_FIELD),
        ("DIFlagNoReturn", flag::NO_RETURN),
        ("DIFlagTypePassByValue", flag::PASS_BY_VALUE),
        ("DIFlagTypePassByReference", flag::PASS_BY_REFERENCE),
        ("DIFlagEnumClass", flag::ENUM_CLASS),
        ("DISPFlagVirtual", 1),
        ("DISPFlagPureVirtual", 2),
        ("DISPFlagLocalToUnit", flag::LOCAL_TO_UNIT),
        ("DISPFlagDefinition", flag::DEFINITION),
        ("DISPFlagMainSubprogram", flag::MAIN),
    ];
    let of_dwarf = (0..=u8::MAX).map(u16::from).chain(0x4100..0x4110).flat_map(|number| {
        let small = u8::try_from(number).map_or([None; 2], |it| [DwAte(it).static_string(), DwOp(it).static_string()]);
        let names = [DwTag(number).static_string(), DwLang(number).static_string()].into_iter().chain(small);
        names.flatten().map(move |name| (name, number.into()))
    });
    of_dwarf.chain(own).collect()
});

impl Parser<'_> {
    /// A node such as `!DIFile(...)`. One of a kind that we do not read has code 0.
    pub(super) fn debug_node(&mut self) -> Result<(u32, Vec<u64>)> {
        let name = self.advance().text;
        if name == "DIExpression" {
            let mut fields = vec![0];
            self.expect("(")?;
            self.list(")", |parser| parser.keywords().map(|number| fields.push(number)))?;
            return Ok((EXPRESSION, fields));
        }
        let Some(&(code, _, names)) = SCHEMAS.iter().find(|schema| schema.1 == name) else {
            return self.skip_arguments().map(|()| (0, Vec::new()));
        };
        let mut fields = vec![0; names.len()];
        match code {
            BASIC_TYPE => fields[1] = DW_TAG_base_type.0.into(),
            TEMPLATE_VALUE => fields[1] = DW_TAG_template_value_parameter.0.into(),
            GLOBAL_VARIABLE => fields[8] = 1,
            _ => {}
        }
        self.expect("(")?;
        self.list(")", |parser| {
            let label = parser.take(Kind::Label, "a field's name")?.text;
            let value = parser.debug_field(code, label)?;
            match (label, names.iter().position(|&name| name == label)) {
                (_, Some(position)) => fields[position] = value,
                ("isUnsigned" | "exportSymbols", None) => fields[0] |= value << 1,
                _ => {}
            }
            Ok(())
        })?;
        Ok((code, fields))
    }

    fn debug_field(&mut self, node: u32, label: &str) -> Result<u64> {
        let is_number = self.word().starts_with(|first: char| first == '-' || first.is_ascii_digit());
        Ok(match (node, label) {
            (LOCATION, "scope") => self.node()?.0.into(),
            (SUBRANGE, _) if is_number => {
                let (ty, number) = (self.unit.types.intern(Shape::Scalar(Type::I64))?, self.keywords()?);
                let constant = self.word_constant(ty, number);
                u64::from(self.unit.metadata.push(code::VALUE, &[constant.0.into()]).0) + 1
            }
            (ENUMERATOR, "value") => match self.keywords()? as i64 {
                number @ 0.. => (number as u64) << 1,
                number => number.unsigned_abs() << 1 | 1,
            },
            // Where a size is a node, the first field says so; we leave such a size out.
            (_, "size" | "offset") if !is_number => self.node().map(|_| 0)?,
            (_, "extraData" | "value") => self.node_field()?,
            _ if self.token.kind != Kind::Word || self.word() == "null" => self.node_field()?,
            _ => self.keywords()?,
        })
    }

    /// Numbers and keywords, between bars.
    fn keywords(&mut self) -> Result<u64> {
        let mut bits = 0;
        loop {
            let word = self.take(Kind::Word, "a number or keyword")?.text;
            let number = word.parse::<i128>().map(|number| number as u64).ok();
            bits |= number.or_else(|| KEYWORDS.get(word).copied()).unwrap_or(0);
            if !self.eat("|") {
                return Ok(bits);
            }
        }
    }

    /// `#dbg_value(...)` and its kin.
    pub(super) fn debug_record(&mut self) -> Result<()> {
        let (name, mut nodes) = (self.advance().text, Vec::new());
        self.expect("(")?;
        self.list(")", |parser| parser.node().map(|node| nodes.push(node)))?;
        if let [value, variable, expression, .., location] = nodes[..] {
            let body = &mut self.function.body;
            let (instruction, is_declaration) = (body.instructions.len() as u32, name == "dbg_declare");
            let value = Operand::node(value);
            body.records.push(Record { instruction, is_declaration, value, variable, expression, location });
        }
        Ok(())
    }
}
