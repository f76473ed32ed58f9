//! IR that is kept as it was written, apart from what it refers to.

use crate::{Operand, Type};

/// The number of a metadata node in its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

/// Only the parser makes it, and has checked that it holds no assembly that could name a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text(pub(crate) Vec<Fragment>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fragment {
    Words(String),
    Symbol(String),
    Node(NodeId),
    Type(Type),
    /// A constant in a metadata tuple.
    Operand(Operand),
}

impl Text {
    pub(crate) fn push_words(&mut self, words: &str) {
        match self.0.last_mut() {
            Some(Fragment::Words(before)) => before.push_str(words),
            _ => self.0.push(Fragment::Words(words.into())),
        }
    }

    /// The node, if this is nothing but a reference to one.
    pub(crate) fn node(&self) -> Option<NodeId> {
        match self.0[..] {
            [Fragment::Node(node)] => Some(node),
            _ => None,
        }
    }

    pub(crate) fn constants(&self) -> impl Iterator<Item = &Operand> {
        self.0.iter().filter_map(|fragment| match fragment {
            Fragment::Operand(operand) => Some(operand),
            _ => None,
        })
    }
}

/// Such as `!range !0`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attachment {
    pub kind: String,
    pub node: Text,
}

/// A function or global that the model cannot hold. It is printed, and not evaluated or reduced.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Verbatim {
    pub text: Text,
    /// What the model lacks, such as "the type fp128".
    pub reason: String,
}
