//! What cargo-fuzz holds the reader of machine IR to.

use super::machine::{Entry, split};

/// Whatever the text, reading it does not panic, and what is written is read as it was.
pub fn parses_and_prints(text: &str) {
    for Entry { machine, .. } in split(text).unwrap_or_default().functions {
        let mut printed = String::new();
        machine.renumbered().portable().write("f", &mut printed);
        assert!(split(&printed).is_ok_and(|file| file.functions.len() == 1), "{printed}");
        std::hint::black_box(super::reduce::neighbours(&machine));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_mix_of_pieces_is_read_or_refused() {
        let pieces = [
            "---",
            "...",
            "\n",
            "\n  ",
            "name: f\n",
            "body: |\n  ",
            "bb.",
            "%bb.",
            "%stack.",
            "%",
            "1",
            " = ",
            ":",
            ",",
            " :: ",
            " from %ir.",
            "mode:",
            " name: ",
            "é",
            "- ",
            "|",
        ];
        arbtest::arbtest(|u| {
            let text: String =
                (0..24).map(|_| u.choose(&pieces).copied()).collect::<Result<_, _>>()?;
            parses_and_prints(&format!("name: f\n{text}"));
            Ok(())
        })
        .budget_ms(100);
    }
}
