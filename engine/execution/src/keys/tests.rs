use std::collections::HashMap;

use lakegate_types::arrow_form::{to_array, value_at};
use lakegate_types::{Type, Value};
use rand::prelude::*;

use super::*;

fn value(ty: &Type, number: i64, random: &mut StdRng) -> Value {
    match ty {
        _ if random.random_ratio(1, 20) => Value::Null,
        Type::Boolean => Value::Boolean(number % 2 == 0),
        Type::Tinyint => Value::Int((number as i8).into()),
        Type::Integer => Value::Int((number as i32).into()),
        Type::Bigint => Value::Int(number),
        Type::Real => Value::Float((number as f32).into()),
        Type::Decimal { .. } => Value::Wide(i128::from(number) << ((number & 1) * 62)),
        Type::Varchar(_) => Value::text(number.to_string().repeat(number.rem_euclid(5) as usize)),
        _ => Value::List(ty.children().into_iter().map(|ty| value(ty, number, random)).collect()),
    }
}

#[test]
fn numbers_agree_with_a_map() {
    use Type::{Bigint, Boolean, Integer, Real, Tinyint};
    let (text, wide) = (Type::VARCHAR, Type::decimal(38, 0));
    let nested = Type::array(Type::anonymous_row([text.clone(), Integer]));
    let all = [Bigint, Bigint, Boolean, Integer, Real, Tinyint, text, wide, nested];
    for seed in 0..150 {
        let random = &mut StdRng::seed_from_u64(seed);
        let types: Vec<_> =
            (0..*[0, 1, 1, 1, 2, 4].choose(random).unwrap()).map(|_| all.choose(random).unwrap()).collect();
        let mut table = KeyTable::new(&types.iter().map(|ty| ty.arrow()).collect::<Vec<_>>()).unwrap();
        let mut model = HashMap::new();
        let mut start = *[0, -300, i64::MAX - 900, i64::MIN].choose(random).unwrap();
        for _ in 0..8 {
            // Keys drift, and now and then scatter, so that tables change between places and hashing.
            start = start.wrapping_add(random.random_range(-200..2000));
            let span = *[1, 50, 600, 600, 40_000, i64::MAX].choose(random).unwrap();
            let row = |random: &mut StdRng| -> Vec<_> {
                types.iter().map(|ty| value(ty, start.wrapping_add(random.random_range(0..span)), random)).collect()
            };
            let rows: Vec<_> = (0..*[0, 1, 700].choose(random).unwrap()).map(|_| row(random)).collect();
            let column = |(index, ty): (usize, &&Type)| to_array(ty, rows.iter().map(|row| &row[index])).unwrap();
            let columns: Vec<_> = types.iter().enumerate().map(column).collect();

            let expected: Vec<_> = rows.iter().map(|row| model.get(row).copied().unwrap_or(ABSENT)).collect();
            assert_eq!(table.find(&columns, rows.len()).unwrap(), expected, "seed {seed}");
            for (number, row) in table.insert(&columns, rows.len()).unwrap().into_iter().zip(rows) {
                assert_eq!(*model.entry(row).or_insert(number), number, "seed {seed}");
            }
            assert_eq!(table.len(), model.len(), "seed {seed}");
        }
        let keys = table.into_keys().unwrap();
        for (row, number) in model {
            assert_eq!(keys.iter().map(|column| value_at(column, number).unwrap()).collect::<Vec<_>>(), row);
        }
    }
}
