//! Finds and changes what the parts of a module refer to: symbols and metadata nodes.

use std::sync::Arc;

use crate::text::Fragment;
use crate::{Function, Global, Instruction, Module, NodeId, Op, Operand, Source, Text};

pub(crate) enum Reference<'a> {
    Symbol(&'a mut String),
    Node(&'a mut NodeId),
}

pub(crate) type Visitor<'a> = dyn FnMut(Reference) + 'a;

impl Text {
    pub(crate) fn visit(&mut self, visitor: &mut Visitor) {
        for fragment in &mut self.0 {
            match fragment {
                Fragment::Symbol(name) => visitor(Reference::Symbol(name)),
                Fragment::Node(node) => visitor(Reference::Node(node)),
                Fragment::Operand(operand) => operand.visit(visitor),
                Fragment::Words(_) | Fragment::Type(_) => {}
            }
        }
    }
}

impl Operand {
    fn visit(&mut self, visitor: &mut Visitor) {
        match &mut self.source {
            Source::Symbol(name) => visitor(Reference::Symbol(name)),
            Source::Expression(expression) => Arc::make_mut(expression).visit(visitor),
            Source::Members(members) => members.iter_mut().for_each(|each| each.visit(visitor)),
            Source::Metadata(text) => text.visit(visitor),
            Source::Value(_) | Source::Constant(_) | Source::Filled(_) => {}
        }
    }
}

impl Instruction {
    fn visit(&mut self, visitor: &mut Visitor) {
        if let Op::Call(callee) = &mut self.op {
            visitor(Reference::Symbol(callee));
        }
        self.operands.iter_mut().for_each(|operand| operand.visit(visitor));
        if !self.metadata().is_empty() {
            self.edit_details(|own| own.metadata.iter_mut().for_each(|a| a.node.visit(visitor)));
        }
    }
}

impl Function {
    pub(crate) fn visit(&mut self, visitor: &mut Visitor) {
        self.metadata.iter_mut().for_each(|attachment| attachment.node.visit(visitor));
        self.body.iter_mut().for_each(|instruction| instruction.visit(visitor));
        self.verbatim.iter_mut().for_each(|verbatim| verbatim.text.visit(visitor));
    }
}

impl Global {
    pub(crate) fn visit(&mut self, visitor: &mut Visitor) {
        self.initializer.iter_mut().for_each(|initializer| initializer.visit(visitor));
        self.metadata.iter_mut().for_each(|attachment| attachment.node.visit(visitor));
        self.verbatim.iter_mut().for_each(|verbatim| verbatim.text.visit(visitor));
    }
}

impl Module {
    /// Visits every reference, and the name of every symbol.
    pub(crate) fn visit(&mut self, visitor: &mut Visitor) {
        for function in self.functions.iter_mut().chain(&mut self.declarations) {
            visitor(Reference::Symbol(&mut function.name));
            function.visit(visitor);
        }
        for global in &mut self.globals {
            visitor(Reference::Symbol(&mut global.name));
            global.visit(visitor);
        }
        for node in self.named_metadata.iter_mut().flat_map(|named| &mut named.nodes) {
            visitor(Reference::Node(node));
        }
        for (mut node, mut text) in std::mem::take(&mut self.nodes) {
            visitor(Reference::Node(&mut node));
            text.visit(visitor);
            self.nodes.insert(node, text);
        }
    }

    /// Renames every symbol but LLVM's own, wherever it is named.
    pub fn rename(&mut self, new_name: impl Fn(&str) -> String) {
        self.visit(&mut |reference| match reference {
            Reference::Symbol(name) if !name.starts_with("llvm.") => *name = new_name(name),
            _ => {}
        });
    }
}
