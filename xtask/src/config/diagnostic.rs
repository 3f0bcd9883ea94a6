//! Errors that point at a line of `targets.toml`.

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::Spanned;

use crate::host::usage::suggest;
use crate::usage_error;

#[derive(Debug, PartialEq, Eq)]
pub struct Diagnostic {
    span: Range<usize>,
    problem: String,
    remedy: String,
}

impl Diagnostic {
    pub fn new(span: Range<usize>, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { span, problem: problem.into(), remedy: remedy.into() }
    }

    pub fn at<T>(
        value: &Spanned<T>,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self::new(value.span(), problem, remedy)
    }
}

impl From<toml::de::Error> for Diagnostic {
    fn from(error: toml::de::Error) -> Self {
        let span = error.span().unwrap_or(0..0);
        let message = error.message();
        // serde words these as "unknown field `a`, expected one of `b`, `c`".
        let mut quoted = message.split('`').skip(1).step_by(2);
        let noun = match message.split(" `").next() {
            Some("unknown field") => "key",
            Some("unknown variant") => "value",
            _ => return Self::new(span, message, "here"),
        };
        let unknown = quoted.next().unwrap_or_default();
        Self::new(span, format!("unknown {noun} `{unknown}`"), suggest(unknown, quoted))
    }
}

pub fn report(path: &Path, text: &str, diagnostics: &[Diagnostic]) -> anyhow::Error {
    let path = path.display().to_string();
    let rendered = diagnostics.iter().map(|Diagnostic { span, problem, remedy }| {
        let annotation = AnnotationKind::Primary.span(span.clone()).label(remedy);
        let snippet = Snippet::source(text).path(&path).annotation(annotation);
        Renderer::plain().render(&[Level::ERROR.primary_title(problem).element(snippet)])
    });
    // The console puts "error:" before the first one.
    usage_error!("{}", rendered.collect::<Vec<_>>().join("\n\n").trim_start_matches("error: "))
}
