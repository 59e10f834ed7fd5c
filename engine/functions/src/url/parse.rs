//! Splitting a URL by the rules of Java's `URI`, which follows RFC 2396 and repairs nothing.

use std::net::Ipv6Addr;

/// The parts of a URL, still encoded. One that it lacks is empty.
#[derive(Default)]
pub(super) struct Url<'a> {
    pub scheme: &'a str,
    pub host: &'a str,
    pub port: Option<i32>,
    pub path: &'a str,
    pub query: Option<&'a str>,
    pub fragment: &'a str,
}

/// The ASCII characters that a part may hold unescaped.
struct Allowed([bool; 128]);

impl Allowed {
    const fn unreserved_and(others: &[u8]) -> Self {
        let (mut table, mut byte, mut index) = ([false; 128], 0_u8, 0);
        while byte < 128 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'!' | b'.' | b'~' | b'\''..=b'*');
            byte += 1;
        }
        while index < others.len() {
            table[others[index] as usize] = true;
            index += 1;
        }
        Self(table)
    }

    /// `text`, if all else in it is escapes and visible characters beyond ASCII.
    fn check<'a>(&self, text: &'a str) -> Option<&'a str> {
        let plain = text.bytes().take_while(|byte| self.0.get(*byte as usize) == Some(&true)).count();
        let mut letters = text[plain..].chars();
        while let Some(letter) = letters.next() {
            let is_valid = match self.0.get(letter as usize) {
                _ if letter == '%' => letters.next()?.is_ascii_hexdigit() && letters.next()?.is_ascii_hexdigit(),
                Some(allowed) => *allowed,
                None => !letter.is_whitespace() && !letter.is_control(),
            };
            is_valid.then_some(())?;
        }
        Some(text)
    }
}

static ANYWHERE: Allowed = Allowed::unreserved_and(b";/?:@&=+$,[]");
static IN_PATH: Allowed = Allowed::unreserved_and(b";/:@&=+$,");
static IN_AUTHORITY: Allowed = Allowed::unreserved_and(b";:@&=+$,");

fn cut(text: &str, at: u8) -> (&str, Option<&str>) {
    memchr::memchr(at, text.as_bytes()).map_or((text, None), |end| (&text[..end], Some(&text[end + 1..])))
}

impl<'a> Url<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let (mut rest, fragment) = cut(text, b'#');
        let mut url = Self { fragment: ANYWHERE.check(fragment.unwrap_or(""))?, ..Self::default() };
        if let (scheme, Some(after)) = cut(rest, b':')
            && !scheme.contains(['/', '?'])
        {
            let is_name = scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
            (is_name && starts_with_letter(scheme) && !after.is_empty()).then_some(())?;
            (url.scheme, rest) = (scheme, after);
            if !rest.starts_with('/') {
                return ANYWHERE.check(rest).map(|_| url);
            }
        }
        (rest, url.query) = cut(rest, b'?');
        ANYWHERE.check(url.query.unwrap_or(""))?;
        if let Some(after) = rest.strip_prefix("//") {
            (!after.is_empty() || url.query.is_some() || fragment.is_some()).then_some(())?;
            let authority = cut(after, b'/').0;
            rest = &after[authority.len()..];
            // An authority that is no server, such as `a_b.com`, leaves the URL valid but without a host.
            (url.host, url.port) = server(authority).or_else(|| IN_AUTHORITY.check(authority).map(|_| ("", None)))?;
        }
        url.path = IN_PATH.check(rest)?;
        Some(url)
    }
}

fn starts_with_letter(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The host and port of `user@host:port`.
fn server(authority: &str) -> Option<(&str, Option<i32>)> {
    let (user, address) = cut(authority, b'@');
    let address = address.map_or(Some(authority), |address| IN_AUTHORITY.check(user).map(|_| address))?;
    let host = if address.starts_with('[') { &address[..=address.find(']')?] } else { cut(address, b':').0 };
    let port = match &address[host.len()..] {
        "" | ":" => None,
        port => Some(port.strip_prefix(':').filter(|port| is_digits(port))?.parse().ok()?),
    };
    is_host(host).then_some((host, port))
}

fn is_host(host: &str) -> bool {
    if let Some(address) = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        let (address, scope) = cut(address, b'%');
        let is_scope = |scope: &str| scope.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
        return address.parse::<Ipv6Addr>().is_ok() && scope.is_none_or(|scope| !scope.is_empty() && is_scope(scope));
    }
    let name = host.strip_suffix('.').unwrap_or(host);
    if name.rsplit_once('.').is_some_and(|(_, last)| !starts_with_letter(last)) {
        return host.split('.').count() == 4
            && host.split('.').all(|part| is_digits(part) && part.parse::<u8>().is_ok());
    }
    name.as_bytes().split(|byte| *byte == b'.').all(|label| {
        !matches!(label, [] | [b'-', ..] | [.., b'-'])
            && label.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
    })
}
