//! The graphics cards that each GPU target stands for.

use super::{Arch, Gfx, Os};

impl Gfx {
    pub fn gpu(&self) -> Option<&'static Gpu> {
        let name = self.to_string();
        GPUS.iter().find(|gpu| gpu.target == name)
    }

    /// The target of a card as it is sold, such as "AMD Radeon RX 7900 XTX" or "rtx4090".
    pub fn of_card(name: &str) -> Option<Self> {
        let name = words_of_card(name);
        let cards = GPUS
            .iter()
            .flat_map(|gpu| gpu.cards.iter().map(move |card| (words_of_card(card), gpu)));
        let matches =
            cards.filter(|(card, _)| name.windows(card.len()).any(|window| window == card));
        // The longest name wins, since an RX 7700S is not an RX 7700.
        matches.max_by_key(|(card, _)| card.len())?.1.target.parse().ok()
    }
}

/// A GPU, as far as its name tells.
pub enum Card {
    Known(Gfx),
    Apple,
    /// Of a known maker, but with no CUDA or ROCm target that is known here.
    Other,
}

impl Card {
    /// `name` is a target, or a card as it is sold.
    pub fn named(name: &str) -> Option<Self> {
        const BRANDS: &[&str] = &[
            "adreno",
            "amd",
            "arc",
            "geforce",
            "gtx",
            "intel",
            "iris",
            "mali",
            "nvidia",
            "quadro",
            "radeon",
            "rtx",
            "rx",
            "snapdragon",
            "uhd",
            "vega",
        ];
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
    let is_named = |board: &[String]| name.windows(board.len()).any(|window| window == board);
    ARM_BOARDS.iter().any(|board| is_named(&words_of_card(board))).then_some(Arch::Arm64)
}

/// Splits "RX7900XT" into 7900 and xt. Brand words are dropped, because people leave them out.
fn words_of_card(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.to_lowercase().chars().collect();
    let runs = letters.chunk_by(|a, b| {
        (a.is_alphabetic(), a.is_numeric()) == (b.is_alphabetic(), b.is_numeric())
    });
    let words = runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter);
    words.filter(|word| !["rx", "pro"].contains(&word.as_str())).collect()
}

pub struct Gpu {
    pub target: &'static str,
    /// Where the vendor's SDK supports it. For AMD that is TheRock 7.14's device wheels.
    pub systems: &'static [Os],
    pub cards: &'static [&'static str],
}

const BOTH: &[Os] = &[Os::Linux, Os::Windows];
const LINUX: &[Os] = &[Os::Linux];

const fn gpu(target: &'static str, systems: &'static [Os], cards: &'static [&'static str]) -> Gpu {
    Gpu { target, systems, cards }
}

#[rustfmt::skip]
pub const GPUS: &[Gpu] = &[
    gpu("gfx900", BOTH, &["RX Vega 56", "RX Vega 64", "MI25"]),
    gpu("gfx906", BOTH, &["Radeon VII", "MI50", "MI60"]),
    gpu("gfx908", BOTH, &["MI100"]),
    gpu("gfx90a", BOTH, &["MI210", "MI250", "MI250X"]),
    gpu("gfx90c", &[], &["Renoir", "Cezanne"]),
    gpu("gfx942", LINUX, &["MI300A", "MI300X", "MI325X"]),
    gpu("gfx950", LINUX, &["MI350X", "MI355X"]),
    gpu("gfx1010", BOTH, &["RX 5600", "RX 5700"]),
    gpu("gfx1011", BOTH, &["Pro V520"]),
    gpu("gfx1012", BOTH, &["RX 5500", "Pro W5500"]),
    gpu("gfx1030", BOTH, &["RX 6800", "RX 6900", "RX 6950", "Pro W6800", "Pro V620"]),
    gpu("gfx1031", BOTH, &["RX 6700", "RX 6750", "RX 6800M"]),
    gpu("gfx1032", BOTH, &["RX 6600", "RX 6650", "RX 6700S", "RX 6800S", "Pro W6600"]),
    gpu("gfx1033", BOTH, &["Van Gogh", "Steam Deck"]),
    gpu("gfx1034", BOTH, &["RX 6400", "RX 6500"]),
    gpu("gfx1035", BOTH, &["660M", "680M"]),
    gpu("gfx1036", BOTH, &["Raphael"]),
    gpu("gfx1100", BOTH, &["RX 7900", "Pro W7800", "Pro W7900"]),
    gpu("gfx1101", BOTH, &["RX 7700", "RX 7800", "Pro W7700", "Pro V710"]),
    gpu("gfx1102", BOTH, &["RX 7600", "RX 7700S"]),
    gpu("gfx1103", BOTH, &["760M", "780M"]),
    gpu("gfx1150", BOTH, &["Strix Point", "880M", "890M", "Ryzen AI 9 HX 375"]),
    gpu("gfx1151", BOTH, &["Strix Halo", "8060S", "Ryzen AI Max+ 395"]),
    gpu("gfx1152", BOTH, &["Krackan", "860M", "Ryzen AI 7 350"]),
    gpu("gfx1153", BOTH, &["820M"]),
    gpu("gfx1200", BOTH, &["RX 9060"]),
    gpu("gfx1201", BOTH, &["RX 9070", "AI Pro R9700"]),
    gpu("gfx1250", &[], &["MI450"]),
    gpu("sm_50", BOTH, &["GTX 750"]),
    gpu("sm_52", BOTH, &["GTX 960", "GTX 970", "GTX 980"]),
    gpu("sm_60", BOTH, &["P100"]),
    gpu("sm_61", BOTH, &["GTX 1050", "GTX 1060", "GTX 1070", "GTX 1080", "P40"]),
    gpu("sm_70", BOTH, &["V100", "Titan V"]),
    gpu("sm_75", BOTH, &["GTX 1650", "GTX 1660", "RTX 2060", "RTX 2070", "RTX 2080", "T4", "Quadro RTX 6000"]),
    gpu("sm_80", BOTH, &["A100", "A30"]),
    gpu("sm_86", BOTH, &["RTX 3050", "RTX 3060", "RTX 3070", "RTX 3080", "RTX 3090", "A10", "A40", "RTX A6000"]),
    gpu("sm_87", LINUX, &["Jetson Orin"]),
    gpu("sm_89", BOTH, &["RTX 4050", "RTX 4060", "RTX 4070", "RTX 4080", "RTX 4090", "L4", "L40", "L40S", "RTX 6000 Ada"]),
    gpu("sm_90", BOTH, &["H100", "H200", "GH200"]),
    gpu("sm_100", BOTH, &["B200", "GB200"]),
    gpu("sm_103", BOTH, &["B300", "GB300"]),
    gpu("sm_120", BOTH, &["RTX 5050", "RTX 5060", "RTX 5070", "RTX 5080", "RTX 5090", "RTX Pro 6000"]),
    gpu("sm_121", BOTH, &["GB10", "DGX Spark"]),
];
