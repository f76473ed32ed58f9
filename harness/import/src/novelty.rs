//! What a newer XML has that the families we know have not, and so needs a look before it is a table.

use std::collections::BTreeSet;

use crate::family::Family;

/// The encodings, fields and operand classes of a family, each in words.
fn parts(family: &Family) -> BTreeSet<String> {
    let mut parts = BTreeSet::new();
    for (name, encoding) in &family.encodings {
        parts.insert(format!("the encoding {name}"));
        parts.extend(
            encoding.fields.iter().map(|field| format!("the field {} of {name}", field.name)),
        );
    }
    for opcode in family.opcodes.values() {
        let classes = opcode.operands.split(' ').filter_map(|operand| operand.split(':').nth(1));
        parts.extend(classes.map(|class| format!("the operand class {class}")));
    }
    parts
}

pub fn unknown_in<'a>(new: &Family, known: impl Iterator<Item = &'a Family>) -> Vec<String> {
    let known: BTreeSet<String> = known.flat_map(parts).collect();
    let novel = parts(new).into_iter().filter(|part| !known.contains(part));
    novel.map(|part| format!("{part} is new")).chain(new.not_understood.iter().cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::unknown_in;
    use crate::xml::read;

    fn isa(class: &str, rest: &str) -> String {
        format!(
            "<Spec><ISA>{rest}<Instructions><Instruction><InstructionName>V_X</InstructionName>\
             <InstructionEncodings><InstructionEncoding><EncodingName>ENC_VOP1</EncodingName>\
             <Opcode>1</Opcode><Operands><Operand><FieldName>SRC0</FieldName>\
             <OperandType>{class}</OperandType><OperandSize>32</OperandSize>\
             <DataFormatName>FMT_NUM_F32</DataFormatName></Operand></Operands>\
             </InstructionEncoding></InstructionEncodings></Instruction></Instructions></ISA></Spec>"
        )
    }

    #[test]
    fn what_a_newer_file_adds_is_named() {
        let (old, new) =
            (read(&isa("OPR_SRC", "")).unwrap(), read(&isa("OPR_TILE", "<Hazards/>")).unwrap());
        assert_eq!(unknown_in(&old, [&old].into_iter()), [""; 0]);
        assert_eq!(
            unknown_in(&new, [&old].into_iter()),
            ["the operand class tile is new", "<Hazards> is not read"]
        );
    }
}
