//! One table, printed as aligned text or as Markdown.

use std::fmt;

pub struct Table {
    /// The first row is the header.
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        Self { rows: vec![header.iter().map(|&title| title.to_owned()).collect()] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl ToString>) {
        self.rows.push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }

    /// Every cell is escaped, so outside text stays text.
    pub fn markdown(&self) -> String {
        let escape = |row: &Vec<String>| row.iter().map(|cell| markdown_text(cell)).collect();
        markdown_table(self.rows.iter().map(escape).collect())
    }
}

/// For cells that are Markdown already. The first row is the header.
pub fn markdown_table(mut rows: Vec<Vec<String>>) -> String {
    rows.insert(1, vec!["---".to_owned(); rows[0].len()]);
    rows.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let lines = self.rows.iter().map(|row| {
            let cells = row.iter().enumerate();
            let padded = cells.map(|(column, cell)| format!("{cell:0$}  ", width(column)));
            padded.collect::<String>().trim_end().to_owned()
        });
        formatter.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

/// One line of Markdown that renders as `text`: no markup, HTML or mention.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => {
                escaped.extend(['\\', character]);
            }
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // GitHub finds mentions after decoding escapes, so the name is split off instead.
            '@' => escaped.push_str("@&#8203;"),
            _ if character.is_control() => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    escaped
}
