//! The 300 MiB of pseudo-English that every comment is a stretch of, without holding it.
//!
//! The text is a function of one random sequence, so any stretch can be written again from the generator's state at
//! the start of an earlier sentence. This keeps that state for every [`STRIDE`] bytes.

use tokio::sync::OnceCell;
use tpchgen::distribution::{Distribution, Distributions};

use lakegate_types::{Result, error};

pub(crate) const SIZE: i32 = 300 << 20;
const STRIDE: usize = 128;
const FIRST_SEED: u32 = 933_588_178;

pub(crate) struct TextPool {
    grammar: Grammar,
    /// For each multiple of [`STRIDE`], the sentence that covers it.
    checkpoints: Vec<Checkpoint>,
}

#[derive(Clone, Copy)]
struct Checkpoint {
    offset: u32,
    random: Random,
}

impl TextPool {
    /// The first call walks the whole text once, away from the query's threads.
    pub(crate) async fn shared() -> Result<&'static Self> {
        static POOL: OnceCell<TextPool> = OnceCell::const_new();
        let built = POOL.get_or_try_init(|| tokio::task::spawn_blocking(|| Self::new(SIZE as usize))).await;
        built.map_err(|cause| error!(GenericInternalError, "Cannot generate TPC-H comments: {cause}"))
    }

    fn new(size: usize) -> Self {
        let grammar = Grammar::new();
        let mut checkpoints = Vec::with_capacity(size / STRIDE + 2);
        let (mut end, mut random) = (0, Random(FIRST_SEED));
        while end < size {
            let sentence = Checkpoint { offset: end as u32, random };
            grammar.sentence(&mut random, &mut |word, attached| end += word.len() + usize::from(!attached));
            checkpoints.resize(end.div_ceil(STRIDE), sentence);
        }
        Self { grammar, checkpoints }
    }

    /// The text from `offset`, which is below the pool's size.
    pub(crate) fn text<'a>(&self, offset: usize, length: usize, scratch: &'a mut String) -> &'a str {
        let Checkpoint { offset: origin, mut random } = self.checkpoints[offset / STRIDE];
        let start = offset - origin as usize;
        scratch.clear();
        while scratch.len() < start + length {
            self.grammar.sentence(&mut random, &mut |word, attached| {
                scratch.truncate(scratch.len() - usize::from(attached));
                scratch.push_str(word);
                scratch.push(' ');
            });
        }
        &scratch[start..start + length]
    }
}

/// The specification's generator. tpchgen's own does not show its state.
#[derive(Clone, Copy)]
struct Random(u32);

impl Random {
    const MODULUS: u64 = i32::MAX as u64;

    fn pick(&mut self, choices: &Choices) -> &'static str {
        self.0 = (u64::from(self.0) * 16_807 % Self::MODULUS) as u32;
        choices[(u64::from(self.0) * choices.len() as u64 / Self::MODULUS) as usize]
    }
}

/// Each choice, as many times as its weight.
type Choices = Vec<&'static str>;

struct Grammar {
    sentences: Choices,
    noun_phrases: Choices,
    verb_phrases: Choices,
    nouns: Choices,
    verbs: Choices,
    adjectives: Choices,
    adverbs: Choices,
    auxiliaries: Choices,
    prepositions: Choices,
    terminators: Choices,
}

impl Grammar {
    fn new() -> Self {
        let expand = |distribution: &Distribution| {
            let mut choices = Vec::new();
            for (index, value) in distribution.get_values().iter().enumerate() {
                choices.resize(distribution.get_weight(index) as usize, *value);
            }
            choices
        };
        let all = Distributions::static_default();
        Self {
            sentences: expand(all.grammar()),
            noun_phrases: expand(all.noun_phrase()),
            verb_phrases: expand(all.verb_phrase()),
            nouns: expand(all.nouns()),
            verbs: expand(all.verbs()),
            adjectives: expand(all.adjectives()),
            adverbs: expand(all.adverbs()),
            auxiliaries: expand(all.auxiliaries()),
            prepositions: expand(all.prepositions()),
            terminators: expand(all.terminators()),
        }
    }

    /// Gives `write` each word, and whether it takes the place of the space before it. A space follows every word.
    fn sentence(&self, random: &mut Random, write: &mut impl FnMut(&str, bool)) {
        for part in random.pick(&self.sentences).bytes().step_by(2) {
            match part {
                b'N' => self.phrase(&self.noun_phrases, random, write),
                b'V' => self.phrase(&self.verb_phrases, random, write),
                b'P' => {
                    write(random.pick(&self.prepositions), false);
                    write("the", false);
                    self.phrase(&self.noun_phrases, random, write);
                }
                _ => write(random.pick(&self.terminators), true),
            }
        }
    }

    fn phrase(&self, shapes: &Choices, random: &mut Random, write: &mut impl FnMut(&str, bool)) {
        for part in random.pick(shapes).bytes() {
            match part {
                b'N' => write(random.pick(&self.nouns), false),
                b'V' => write(random.pick(&self.verbs), false),
                b'J' => write(random.pick(&self.adjectives), false),
                b'D' => write(random.pick(&self.adverbs), false),
                b'X' => write(random.pick(&self.auxiliaries), false),
                b',' => write(",", true),
                _ => {}
            }
        }
    }
}
