//! Modules and their globals.

use std::collections::BTreeMap;

use crate::{Attachment, Function, NodeId, Operand, Target, Text, Type, Verbatim};

/// It has no triple, data layout, comdats or module-level assembly.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Module {
    pub target: Target,
    /// The definitions.
    pub functions: Vec<Function>,
    /// Intrinsics are among them only where verbatim text names them.
    pub declarations: Vec<Function>,
    pub globals: Vec<Global>,
    pub named_metadata: Vec<NamedMetadata>,
    pub nodes: BTreeMap<NodeId, Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NamedMetadata {
    pub name: String,
    pub nodes: Vec<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Global {
    pub name: String,
    /// Such as `internal unnamed_addr`.
    pub linkage: String,
    pub space: u32,
    pub is_externally_initialized: bool,
    pub is_constant: bool,
    pub ty: Type,
    pub initializer: Option<Operand>,
    pub align: Option<u64>,
    /// As written: `section "name"`.
    pub options: Vec<String>,
    pub metadata: Vec<Attachment>,
    pub attributes: Vec<String>,
    /// What is printed in place of all the above, as for an alias.
    pub verbatim: Option<Box<Verbatim>>,
}

impl Global {
    /// An external variable.
    pub fn new(name: impl Into<String>, space: u32, ty: Type) -> Self {
        Self {
            name: name.into(),
            linkage: "external".into(),
            space,
            is_externally_initialized: false,
            is_constant: false,
            ty,
            initializer: None,
            align: None,
            options: Vec::new(),
            metadata: Vec::new(),
            attributes: Vec::new(),
            verbatim: None,
        }
    }
}

impl From<Function> for Module {
    fn from(function: Function) -> Self {
        Self::from(vec![function])
    }
}

impl From<Vec<Function>> for Module {
    fn from(functions: Vec<Function>) -> Self {
        Self { functions, ..Self::default() }
    }
}

impl Module {
    /// Of a definition.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.functions.iter().position(|function| function.name == name)
    }

    /// The names of the functions, then of the declarations, then of the globals.
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        let functions = self.functions.iter().chain(&self.declarations);
        let globals = self.globals.iter().map(|global| global.name.as_str());
        functions.map(|function| function.name.as_str()).chain(globals)
    }

    /// The constants in the attached node of a kind, such as the bounds of `range`.
    pub fn attached<'a>(
        &'a self,
        attachments: &'a [Attachment],
        kind: &str,
    ) -> Option<Vec<&'a Operand>> {
        let text = &attachments.iter().find(|each| each.kind == kind)?.node;
        let text = text.node().and_then(|node| self.nodes.get(&node)).unwrap_or(text);
        Some(text.constants().collect())
    }

    pub fn required_workgroup_size(&self, function: &Function) -> Option<[u32; 3]> {
        let [x, y, z] = self.attached(&function.metadata, "reqd_work_group_size")?[..] else {
            return None;
        };
        Some([x.known()?, y.known()?, z.known()?].map(|size| size as u32))
    }
}
