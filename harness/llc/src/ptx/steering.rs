//! Draws the lane toward what the PTX fragments of a mined corpus do.

use wavediff_ir::{Function, Scalar, Type};

/// Any longer vector access is two of these.
const LENGTHS: [(&str, u32); 2] = [("v2", 2), ("v4", 4)];

#[derive(Clone, Debug, Default)]
pub struct Steering {
    /// The type of each load and store, as often as it occurs.
    pub accessed: Vec<Type>,
    /// Such as `shl`.
    mnemonics: Vec<String>,
}

impl Steering {
    pub fn new(fragments: &[String]) -> Steering {
        let mut steering = Steering::default();
        for fragment in fragments {
            let opcode = fragment.split_whitespace().find(|word| !word.starts_with('@'));
            let words: Vec<&str> = opcode.unwrap_or_default().split('.').collect();
            match words[..] {
                ["ld" | "st", .., last] => {
                    let length = LENGTHS.iter().find(|(word, _)| words.contains(word));
                    let vector = |scalar| length.map(|&(_, length)| Type::Vector(length, scalar));
                    let ty = scalar(last).map(|scalar| vector(scalar).unwrap_or(scalar.into()));
                    steering.accessed.extend(ty);
                }
                [mnemonic, _, ..] if !mnemonic.is_empty() => {
                    steering.mnemonics.push(mnemonic.into());
                }
                _ => {}
            }
        }
        steering.mnemonics.sort();
        steering.mnemonics.dedup();
        steering
    }

    /// Whether the function has an operation that is named like one of the fragments'.
    pub fn favours(&self, function: &Function) -> bool {
        let is_named = |name: &str| self.mnemonics.iter().any(|each| name.ends_with(each));
        self.mnemonics.is_empty() || function.body.iter().any(|each| is_named(&each.op.name()))
    }
}

fn scalar(word: &str) -> Option<Scalar> {
    Some(match word.split_at_checked(1)? {
        ("f", "16") => Scalar::Half,
        ("f", "32") => Scalar::Float,
        ("f", "64") => Scalar::Double,
        ("b" | "s" | "u", bits @ ("8" | "16" | "32" | "64")) => Scalar::Int(bits.parse().ok()?),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fragments_give_their_access_types_and_mnemonics() {
        let lines =
            ["ld.param.u8 %rs1, [a+3];", "@%p1 st.v2.f32 [%rd1], {%f1, %f2};", "shl.b16 %rs1"];
        let steering = Steering::new(&lines.map(String::from));
        assert_eq!(steering.accessed, [Type::int(8), Type::Vector(2, Scalar::Float)]);
        assert_eq!(steering.mnemonics, ["shl"]);
    }
}
