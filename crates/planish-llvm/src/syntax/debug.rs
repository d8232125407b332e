//! The nodes of debug information: each one's code, and the names of its fields in the order of its record.

pub const LOCATION: u32 = 7;
pub const SUBRANGE: u32 = 13;
pub const ENUMERATOR: u32 = 14;
pub const BASIC_TYPE: u32 = 15;
pub const FILE: u32 = 16;
pub const DERIVED_TYPE: u32 = 17;
pub const COMPOSITE_TYPE: u32 = 18;
pub const SUBROUTINE_TYPE: u32 = 19;
pub const UNIT: u32 = 20;
pub const SUBPROGRAM: u32 = 21;
pub const LEXICAL_BLOCK: u32 = 22;
pub const LEXICAL_BLOCK_FILE: u32 = 23;
pub const NAMESPACE: u32 = 24;
pub const TEMPLATE_TYPE: u32 = 25;
pub const TEMPLATE_VALUE: u32 = 26;
pub const GLOBAL_VARIABLE: u32 = 27;
pub const LOCAL_VARIABLE: u32 = 28;
/// Its operations follow the first field.
pub const EXPRESSION: u32 = 29;
pub const IMPORTED_ENTITY: u32 = 31;
pub const GLOBAL_VARIABLE_EXPRESSION: u32 = 37;

/// The first field holds marks, and has no name; nor has any other that we do not read.
#[rustfmt::skip]
pub const SCHEMAS: &[(u32, &str, &[&str])] = &[
    (LOCATION, "DILocation", &["", "line", "column", "scope", "inlinedAt"]),
    (SUBRANGE, "DISubrange", &["", "count", "lowerBound", "upperBound"]),
    (ENUMERATOR, "DIEnumerator", &["", "", "name", "value"]),
    (BASIC_TYPE, "DIBasicType", &["", "tag", "name", "size", "align", "encoding"]),
    (FILE, "DIFile", &["", "filename", "directory"]),
    (DERIVED_TYPE, "DIDerivedType", &[
        "", "tag", "name", "file", "line", "scope", "baseType", "size", "align", "offset", "flags", "extraData",
    ]),
    (COMPOSITE_TYPE, "DICompositeType", &[
        "", "tag", "name", "file", "line", "scope", "baseType", "size", "align", "offset", "flags", "elements", "",
        "vtableHolder", "templateParams", "", "discriminator",
    ]),
    (SUBROUTINE_TYPE, "DISubroutineType", &["", "flags", "types"]),
    (UNIT, "DICompileUnit", &[
        "", "language", "file", "producer", "", "", "", "", "emissionKind", "enums", "retainedTypes", "", "globals",
        "imports",
    ]),
    (SUBPROGRAM, "DISubprogram", &[
        "", "scope", "name", "linkageName", "file", "line", "type", "scopeLine", "containingType", "spFlags",
        "virtualIndex", "flags", "unit", "templateParams", "declaration",
    ]),
    (LEXICAL_BLOCK, "DILexicalBlock", &["", "scope", "file"]),
    (LEXICAL_BLOCK_FILE, "DILexicalBlockFile", &["", "scope", "file"]),
    (NAMESPACE, "DINamespace", &["", "scope", "name"]),
    (TEMPLATE_TYPE, "DITemplateTypeParameter", &["", "name", "type"]),
    (TEMPLATE_VALUE, "DITemplateValueParameter", &["", "tag", "name", "type", "", "value"]),
    (GLOBAL_VARIABLE, "DIGlobalVariable", &[
        "", "scope", "name", "linkageName", "file", "line", "type", "isLocal", "isDefinition", "declaration",
    ]),
    (LOCAL_VARIABLE, "DILocalVariable", &["", "scope", "name", "file", "line", "type", "arg", "flags"]),
    (IMPORTED_ENTITY, "DIImportedEntity", &["", "tag", "scope", "entity", "line", "name", "file"]),
    (GLOBAL_VARIABLE_EXPRESSION, "DIGlobalVariableExpression", &["", "var", "expr"]),
];

/// Marks in a node's first field.
pub const IS_UNSIGNED: u64 = 2;
pub const EXPORTS_SYMBOLS: u64 = 2;

/// LLVM's own operation that ends the expression of a part of a variable. An offset and a size follow it.
pub const FRAGMENT: u64 = 0x1000;

/// The flags of types, members and subprograms, and then those only of subprograms.
pub mod flag {
    pub const ACCESS: u64 = 3;
    pub const DECLARATION: u64 = 1 << 2;
    pub const VIRTUAL: u64 = 1 << 5;
    pub const ARTIFICIAL: u64 = 1 << 6;
    pub const PROTOTYPED: u64 = 1 << 8;
    pub const OBJECT_POINTER: u64 = 1 << 10;
    pub const VECTOR: u64 = 1 << 11;
    pub const STATIC_MEMBER: u64 = 1 << 12;
    pub const BIT_FIELD: u64 = 1 << 19;
    pub const NO_RETURN: u64 = 1 << 20;
    pub const PASS_BY_VALUE: u64 = 1 << 22;
    pub const PASS_BY_REFERENCE: u64 = 1 << 23;
    pub const ENUM_CLASS: u64 = 1 << 24;

    pub const VIRTUALITY: u64 = 3;
    pub const LOCAL_TO_UNIT: u64 = 1 << 2;
    pub const DEFINITION: u64 = 1 << 3;
    pub const MAIN: u64 = 1 << 8;
}

/// A statement of what a variable is from just before an instruction on.
#[derive(Clone, Copy)]
pub struct Record {
    pub instruction: u32,
    /// The value is the variable's address, for all its life.
    pub is_declaration: bool,
    /// A local, a constant, or a node that holds one.
    pub value: super::Operand,
    pub variable: super::NodeId,
    pub expression: super::NodeId,
    pub location: super::NodeId,
}
