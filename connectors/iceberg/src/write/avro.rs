//! Avro container files, written without a tree of values. The `apache-avro` crate's writer validates and copies each
//! record, and it rewrites the schema, which loses attributes that Iceberg's readers need.

use apache_avro::{Codec, DeflateSettings};
use lakegate_types::{Result, error};
use uuid::Uuid;

/// Values in Avro's binary encoding.
#[derive(Default)]
pub(super) struct Encoder(pub(super) Vec<u8>);

impl Encoder {
    /// Also an `int`, and a union's branch.
    pub(super) fn long(&mut self, number: i64) {
        let mut zigzag = ((number << 1) ^ (number >> 63)).cast_unsigned();
        while zigzag >= 0x80 {
            self.0.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        self.0.push(zigzag as u8);
    }

    pub(super) fn count(&mut self, count: u64) {
        self.long(count.cast_signed());
    }

    pub(super) fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.count(bytes.as_ref().len() as u64);
        self.fixed(bytes.as_ref());
    }

    pub(super) fn fixed(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// A union of `null` and one other type.
    pub(super) fn optional<T>(&mut self, value: Option<T>, encode: impl FnOnce(&mut Self, T)) {
        self.long(value.is_some().into());
        if let Some(value) = value {
            encode(self, value);
        }
    }

    /// Also a map.
    pub(super) fn array<T>(&mut self, items: impl Iterator<Item = T> + Clone, encode: impl Fn(&mut Self, T)) {
        let count = items.clone().count();
        if count > 0 {
            self.count(count as u64);
            items.for_each(|item| encode(self, item));
        }
        self.long(0);
    }

    /// An optional array, which is NULL rather than empty.
    pub(super) fn unless_empty<T>(&mut self, items: impl Iterator<Item = T> + Clone, encode: impl Fn(&mut Self, T)) {
        self.optional(items.clone().next().map(|_| items), |out, items| out.array(items, encode));
    }
}

pub(super) struct Container {
    file: Encoder,
    marker: [u8; 16],
}

impl Container {
    pub(super) fn new(schema: String, properties: &[(&str, String)]) -> Self {
        let (mut file, marker) = (Encoder(b"Obj\x01".to_vec()), Uuid::new_v4().into_bytes());
        let own = [("avro.schema", schema), ("avro.codec", "deflate".to_owned())];
        file.array(own.iter().chain(properties), |out, (name, value)| {
            out.bytes(name);
            out.bytes(value);
        });
        file.fixed(&marker);
        Self { file, marker }
    }

    pub(super) fn add_block(&mut self, count: usize, mut records: Encoder) -> Result<()> {
        let compressed = Codec::Deflate(DeflateSettings::default()).compress(&mut records.0);
        compressed.map_err(|cause| error!(GenericInternalError, "Cannot compress a manifest: {cause}"))?;
        self.file.count(count as u64);
        self.file.bytes(records.0);
        self.file.fixed(&self.marker);
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.file.0.len()
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.file.0
    }
}

/// `name` as Iceberg's libraries escape it, with only ASCII kept, since not every Avro reader takes more.
pub(super) fn escaped_name(name: &str) -> String {
    let escape = |(place, letter): (usize, char)| match letter {
        '0'..='9' if place == 0 => format!("_{letter}"),
        '_' | '0'..='9' | 'a'..='z' | 'A'..='Z' => letter.to_string(),
        _ => format!("_x{:X}", u32::from(letter)),
    };
    name.chars().enumerate().map(escape).collect()
}
