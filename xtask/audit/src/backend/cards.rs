//! The names of GPU targets, and the graphics cards that each stands for.

use std::str::FromStr;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;

use crate::host::usage::suggest;
use crate::model::{Arch, Gfx, Os};

/// A row of `cards.toml`.
#[derive(Deserialize)]
pub struct Gpu {
    pub target: String,
    pub systems: Vec<Os>,
    #[serde(default)]
    pub nightly_only: bool,
    #[serde(default)]
    pub integrated: bool,
    pub cards: Vec<String>,
}

pub static GPUS: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    let file: toml::Table = include_str!("cards.toml").parse().expect("cards.toml is valid");
    file["gpus"].clone().try_into().expect("cards.toml is valid")
});

impl FromStr for Gfx {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        if let Some(id) = name.strip_prefix("gfx")
            && (3..=4).contains(&id.len())
            && id.chars().all(|digit| digit.is_ascii_hexdigit())
        {
            return Ok(Self::Amd(name));
        }
        // CMake writes 89, 89-real and 120a; NVIDIA's tables write 8.9.
        let capability = name.trim_start_matches("sm").trim_start_matches(['_', '-']);
        let capability = capability.trim_end_matches("-real").trim_end_matches('a');
        match capability.replacen('.', "", 1).parse() {
            Ok(capability @ 30..200) => Ok(Self::Nvidia(capability)),
            _ if name == "native" => Err(String::from(
                "`native` builds for whatever GPU the build machine has; \
                 name the targets, such as gfx1100 or sm_89",
            )),
            _ => Err(format!(
                "`{text}` is not a GPU target; {}",
                suggest(&name, GPUS.iter().map(|gpu| &gpu.target))
            )),
        }
    }
}

impl Gfx {
    pub fn gpu(&self) -> Option<&'static Gpu> {
        let name = self.to_string();
        GPUS.iter().find(|gpu| gpu.target == name)
    }

    /// Whether GPUs of this target are part of a processor.
    pub fn is_integrated(&self) -> bool {
        self.gpu().is_some_and(|gpu| gpu.integrated)
    }

    /// The target of a card as it is sold, such as "AMD Radeon RX 7900 XTX" or "rtx4090".
    pub fn of_card(name: &str) -> Option<Self> {
        let name = words_of_card(name);
        // NVIDIA's A10 shares its name with chips of other makers, and its old 6800 XT with AMD's.
        let has = |words: &[&str]| name.iter().any(|word| words.contains(&word.as_str()));
        let is_of_other_maker = |gpu: &Gpu| match gpu.target.starts_with("sm") {
            true => has(&["amd", "apple", "arc", "intel"]),
            false => has(&["geforce", "nvidia"]),
        };
        let mut matches = Vec::new();
        for gpu in GPUS.iter().filter(|gpu| !is_of_other_maker(gpu)) {
            let cards = gpu.cards.iter().map(|card| words_of_card(card));
            matches
                .extend(cards.filter(|card| has_words(&name, card)).map(|card| (gpu, card.len())));
        }
        // A card outranks the integrated GPU beside it. The longest name wins, since an RX 7700S is
        // not an RX 7700.
        let (gpu, _) =
            matches.into_iter().max_by_key(|&(gpu, length)| (!gpu.integrated, length))?;
        gpu.target.parse().ok()
    }
}

/// A GPU, as far as its name tells.
pub enum Card {
    Known(Gfx),
    Apple,
    /// Of a known maker, but with no CUDA or ROCm target that is known here.
    Other,
}

#[rustfmt::skip]
const BRANDS: &[&str] = &[
    "adreno", "amd", "arc", "geforce", "gtx", "intel", "iris", "mali", "nvidia", "quadro", "radeon",
    "rtx", "rx", "snapdragon", "uhd", "vega",
];

impl Card {
    /// `name` is a target, or a card as it is sold.
    pub fn named(name: &str) -> Option<Self> {
        if let Some(gfx) = name.parse().ok().or_else(|| Gfx::of_card(name)) {
            return Some(Self::Known(gfx));
        }
        let name = name.to_lowercase();
        let mut words = name.split(|letter: char| !letter.is_alphabetic());
        if words.any(|word| BRANDS.contains(&word)) {
            return Some(Self::Other);
        }
        let is_apple =
            |word: &str| word == "apple" || matches!(word.as_bytes(), [b'm', b'1'..=b'9']);
        name.split_whitespace().any(is_apple).then_some(Self::Apple)
    }
}

/// The processor of the machine, for a target or card that is sold only together with one.
pub fn processor_of(name: &str) -> Option<Arch> {
    const ARM_BOARDS: &[&str] =
        &["sm_87", "Jetson", "DGX Spark", "GB10", "GB200", "GB300", "GH200"];
    let name = words_of_card(name);
    ARM_BOARDS.iter().any(|board| has_words(&name, &words_of_card(board))).then_some(Arch::Arm64)
}

fn has_words(name: &[String], card: &[String]) -> bool {
    name.windows(card.len()).any(|window| window == card)
}

/// Splits "RX7900XT" into rx, 7900 and xt. Many cards share a number, so the series counts too.
fn words_of_card(name: &str) -> Vec<String> {
    static SPELLINGS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        // Only RX cards have these suffixes, and only NVIDIA's Pro cards have no letter of their own.
        [(r"\((tm|r)\)", " "), (r"(\d{4}m? ?(xt|gre))", " rx $1"), (r"pro ?([a-z]\d)", "$1")]
            .map(|(pattern, plain)| (Regex::new(pattern).expect("it is valid"), plain))
    });
    let mut name = name.to_lowercase();
    for (pattern, plain) in &*SPELLINGS {
        name = pattern.replace_all(&name, *plain).into_owned();
    }
    let letters: Vec<char> = name.chars().collect();
    let runs = letters.chunk_by(|a, b| {
        (a.is_alphabetic(), a.is_numeric()) == (b.is_alphabetic(), b.is_numeric())
    });
    runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter).collect()
}
