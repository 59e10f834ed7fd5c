//! The syntax of Java's format strings.

use lakegate_types::{Error, Result, error};

use crate::kernel::check_size;

/// Text, and the specifier that follows it.
pub(super) type Template = Vec<(String, Option<Specifier>)>;

/// `%[index$][flags][width][.precision][t]conversion`.
pub(super) struct Specifier {
    text: String,
    /// The argument's position, from 0.
    pub argument: usize,
    flags: u8,
    pub width: Option<usize>,
    pub precision: Option<usize>,
    /// In lower case.
    pub conversion: char,
    pub upper_case: bool,
    /// The letter after the conversion `t`.
    pub field: char,
}

const FLAGS: &str = "-#+ 0,(<";

fn bit(flag: char) -> u8 {
    FLAGS.chars().position(|known| known == flag).map_or(0, |index| 1 << index)
}

impl Specifier {
    #[inline]
    pub(super) fn has(&self, flag: char) -> bool {
        self.flags & bit(flag) != 0
    }

    pub(super) fn has_any(&self, flags: &str) -> bool {
        flags.chars().any(|flag| self.has(flag))
    }

    pub(super) fn invalid(&self, problem: &str) -> Error {
        invalid(&self.text, problem)
    }

    fn is_valid(&self) -> bool {
        let (forbidden_flags, takes_precision) = match self.conversion {
            's' | 'b' | 'h' => ("#+ 0,(", true),
            'c' => ("#+ 0,(", false),
            't' if "HIklMSLNpzZsQBbhAaCYyjmdeRTrDFc".contains(self.field) => ("#+ 0,(", false),
            'd' if !self.upper_case => ("#", false),
            'o' if !self.upper_case => (",", false),
            'x' => (",", false),
            'e' => (",", true),
            'f' if !self.upper_case => ("", true),
            'g' => ("#", true),
            'a' => ("(,", true),
            '%' => ("#+ 0,(<", false),
            'n' if !self.upper_case && self.width.is_none() => (FLAGS, false),
            _ => return false,
        };
        let conflicts = (self.has('+') && self.has(' ')) || (self.has('-') && self.has('0'));
        !conflicts
            && !self.has_any(forbidden_flags)
            && (takes_precision || self.precision.is_none())
            && (self.width.is_some() || !self.has_any("-0"))
    }
}

fn invalid(text: &str, problem: &str) -> Error {
    error!(InvalidFunctionArgument, "Invalid format string: %{text} {problem}")
}

fn number(rest: &mut &str) -> Option<usize> {
    let after = rest.trim_start_matches(|digit: char| digit.is_ascii_digit());
    let digits = std::mem::replace(rest, after);
    let digits = &digits[..digits.len() - after.len()];
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

/// Which arguments the specifiers so far have taken.
#[derive(Default)]
struct Taken {
    in_order: usize,
    last: Option<usize>,
}

/// Reads from after a percent sign.
fn specifier(rest: &mut &str, taken: &mut Taken) -> Option<Specifier> {
    let (start, mut after_index) = (*rest, *rest);
    let index = number(&mut after_index).and_then(|index| after_index.strip_prefix('$').map(|after| (index, after)));
    *rest = index.map_or(*rest, |(_, after)| after);
    let mut flags = 0;
    while let Some(flag) = rest.chars().next().map(bit).filter(|flag| *flag != 0) {
        (flags & flag == 0).then_some(())?;
        (flags, *rest) = (flags | flag, &rest[1..]);
    }
    let (width, mut precision) = (number(rest), None);
    if let Some(after) = rest.strip_prefix('.') {
        *rest = after;
        precision = Some(number(rest)?);
    }
    let mut letters = rest.chars();
    let letter = letters.next()?;
    let conversion = letter.to_ascii_lowercase();
    let field = if conversion == 't' { letters.next()? } else { conversion };
    *rest = letters.as_str();
    let mut argument = 0;
    if !matches!(conversion, '%' | 'n') {
        argument = match index {
            _ if flags & bit('<') != 0 => taken.last?,
            Some((index, _)) => index.checked_sub(1)?,
            None => {
                taken.in_order += 1;
                taken.in_order - 1
            }
        };
        taken.last = Some(argument);
    }
    let (text, upper_case) = (start[..start.len() - rest.len()].to_owned(), letter != conversion);
    Some(Specifier { text, argument, flags, width, precision, conversion, upper_case, field })
}

pub(super) fn parse(mut rest: &str) -> Result<Template> {
    let (mut template, mut taken) = (Template::new(), Taken::default());
    while let Some((text, start)) = rest.split_once('%') {
        rest = start;
        let specifier = specifier(&mut rest, &mut taken).filter(Specifier::is_valid);
        let specifier =
            specifier.ok_or_else(|| invalid(&start[..start.len() - rest.len()], "is no valid specifier"))?;
        check_size(specifier.width.max(specifier.precision).unwrap_or(0))?;
        template.push((text.to_owned(), Some(specifier)));
    }
    template.push((rest.to_owned(), None));
    Ok(template)
}
