//! Compiles a pattern to instructions. Their shape decides which match is preferred where a loop's body can match no
//! rows, so it is the shape that Trino gives them.

use itertools::Itertools;
use lakegate_plan::{RowPattern, with_stack};
use lakegate_types::{Result, bail};

const MAX_PARTS: usize = 1_000_000;

#[derive(Clone, Copy)]
pub(crate) enum Instruction {
    /// Takes the next row, if it meets the variable's condition.
    Take {
        variable: usize,
        excluded: bool,
    },
    AtStart,
    AtEnd,
    Fork {
        preferred: usize,
        other: usize,
    },
    Jump(usize),
    Accept,
}

pub(crate) struct Program {
    pub(crate) instructions: Vec<Instruction>,
    /// Numbers the instructions that more than one other leads to. Only there can two paths meet.
    pub(crate) junctions: Vec<Option<usize>>,
}

impl Program {
    pub(crate) fn new(pattern: &RowPattern) -> Result<Self> {
        let mut compiler = Compiler::default();
        compiler.pattern(pattern, false)?;
        let mut instructions = compiler.instructions;
        instructions.push(Instruction::Accept);

        let mut entrances = vec![0; instructions.len()];
        entrances[0] = 1;
        for (address, instruction) in instructions.iter().enumerate() {
            match *instruction {
                Instruction::Fork { preferred, other } => [preferred, other].iter().for_each(|to| entrances[*to] += 1),
                Instruction::Jump(to) => entrances[to] += 1,
                Instruction::Accept => {}
                _ => entrances[address + 1] += 1,
            }
        }
        // The first path to reach the end is the last one tried.
        entrances[instructions.len() - 1] = 1;
        let mut numbers = 0..;
        let junctions = entrances.iter().map(|count| if *count > 1 { numbers.next() } else { None }).collect();
        Ok(Self { instructions, junctions })
    }
}

#[derive(Default)]
struct Compiler {
    instructions: Vec<Instruction>,
    parts: usize,
}

impl Compiler {
    fn pattern(&mut self, pattern: &RowPattern, excluded: bool) -> Result<()> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            bail!(
                NotSupported,
                "Row pattern is too large: it has over {MAX_PARTS} parts once its counted quantifiers and \
                 permutations are written out"
            );
        }
        with_stack(|| {
            match pattern {
                RowPattern::Variable(variable) => {
                    self.instructions.push(Instruction::Take { variable: *variable, excluded });
                }
                RowPattern::Start => self.instructions.push(Instruction::AtStart),
                RowPattern::End => self.instructions.push(Instruction::AtEnd),
                RowPattern::Concatenation(parts) => parts.iter().try_for_each(|part| self.pattern(part, excluded))?,
                RowPattern::Alternation(parts) => self.alternatives(parts.iter().map(|part| vec![part]), excluded)?,
                RowPattern::Permutation(parts) => {
                    self.alternatives(parts.iter().permutations(parts.len()), excluded)?
                }
                RowPattern::Excluded(inner) => self.pattern(inner, true)?,
                RowPattern::Quantified { pattern, min, max, greedy } => {
                    self.repetition(pattern, (*min, *max), *greedy, excluded)?;
                }
            }
            Ok(())
        })
    }

    /// Makes room for an instruction whose target is not known yet.
    fn reserve(&mut self) -> usize {
        self.instructions.push(Instruction::Accept);
        self.instructions.len() - 1
    }

    fn alternatives<'p>(&mut self, sequences: impl Iterator<Item = Vec<&'p RowPattern>>, excluded: bool) -> Result<()> {
        let (mut sequences, mut exits) = (sequences.peekable(), Vec::new());
        while let Some(sequence) = sequences.next() {
            let fork = sequences.peek().map(|_| self.reserve());
            sequence.into_iter().try_for_each(|part| self.pattern(part, excluded))?;
            if let Some(fork) = fork {
                exits.push(self.reserve());
                self.instructions[fork] = Instruction::Fork { preferred: fork + 1, other: self.instructions.len() };
            }
        }
        let end = self.instructions.len();
        exits.into_iter().for_each(|exit| self.instructions[exit] = Instruction::Jump(end));
        Ok(())
    }

    fn repetition(
        &mut self,
        body: &RowPattern,
        (min, max): (u64, Option<u64>),
        greedy: bool,
        excluded: bool,
    ) -> Result<()> {
        // Each fork chooses between a copy of the body and the end.
        let (mut forks, mut last_copy) = (Vec::new(), 0);
        for copy in 0..max.unwrap_or(min.max(1)) {
            if copy >= min {
                let fork = self.reserve();
                forks.push((fork, fork + 1));
            }
            last_copy = self.instructions.len();
            self.pattern(body, excluded)?;
        }
        if max.is_none() {
            forks.push((self.reserve(), last_copy));
        }
        let end = self.instructions.len();
        for (fork, copy) in forks {
            let (preferred, other) = if greedy { (copy, end) } else { (end, copy) };
            self.instructions[fork] = Instruction::Fork { preferred, other };
        }
        Ok(())
    }
}
