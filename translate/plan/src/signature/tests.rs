use lakegate_types::Type::*;
use lakegate_types::{Dialect, ErrorCode, Result, Type};

use super::{Signature, find, resolve};
use crate::{Argument, Expr, LambdaBody};

fn call(texts: &[&str], arguments: &[Argument], lambda_body: LambdaBody<'_>) -> Result<String> {
    let signatures: Vec<_> = texts.iter().map(|text| Signature::parse(text).unwrap()).collect();
    let (_, resolved) =
        resolve("f", &signatures.iter().collect::<Vec<_>>(), arguments, lambda_body, Dialect::default())?;
    let arguments: Vec<_> = resolved.arguments.iter().map(Type::to_string).collect();
    Ok(format!("{} -> {}", arguments.join(", "), resolved.result))
}

fn values(texts: &[&str], types: &[Type]) -> Result<String> {
    let arguments: Vec<_> = types.iter().cloned().map(Argument::Value).collect();
    call(texts, &arguments, &mut |_, _| panic!("no lambda"))
}

const NUMBERS: &[&str] = &[
    "f(double, double) -> double",
    "f(decimal(p,s), decimal(p,s)) -> decimal(p,s)",
    "f(real, real) -> real",
    "f(bigint, bigint) -> bigint",
    "f(integer, integer) -> integer",
];

#[test]
fn the_most_specific_overload_wins() {
    assert_eq!(values(NUMBERS, &[Tinyint, Smallint]).unwrap(), "integer, integer -> integer");
    assert_eq!(values(NUMBERS, &[Integer, Bigint]).unwrap(), "bigint, bigint -> bigint");
    assert_eq!(values(NUMBERS, &[Type::decimal(3, 1), Real]).unwrap(), "real, real -> real");
    assert_eq!(values(NUMBERS, &[Unknown, Bigint]).unwrap(), "bigint, bigint -> bigint");
}

#[test]
fn shared_numbers_take_the_wider_value() {
    let decimals = values(NUMBERS, &[Integer, Type::decimal(3, 2)]).unwrap();
    assert_eq!(decimals, "decimal(12,2), decimal(12,2) -> decimal(12,2)");
    let mixed = ["f(timestamp(p), timestamp(p) with time zone) -> time(p)"];
    assert_eq!(values(&mixed, &[Timestamp(6), Date]).unwrap(), "timestamp(6), timestamp(6) with time zone -> time(6)");
    let text = ["f(varchar(x), varchar) -> varchar(x)"];
    assert_eq!(values(&text, &[Char(2), Type::varchar(1)]).unwrap(), "varchar(2), varchar -> varchar(2)");
}

#[test]
fn type_variables_take_the_common_type_within_their_bounds() {
    let contains = ["f(array(T: orderable), T) -> T"];
    assert_eq!(values(&contains, &[Type::array(Integer), Double]).unwrap(), "array(double), double -> double");
    assert_eq!(values(&contains, &[Unknown, Date]).unwrap(), "array(date), date -> date");
    assert_eq!(
        values(&contains, &[Type::array(Json), Json]).unwrap_err().message(),
        "Unexpected parameters (array(json), json) for function f. Expected: f(array(T), T) T:orderable"
    );
}

#[test]
fn rows_and_variadics() {
    let entries = Type::array(Type::named_row([("k", Date), ("v", Real)]));
    let map = values(&["f(array(row(K, V))) -> map(K, V)"], &[entries]).unwrap();
    assert_eq!(map, "array(row(date, real)) -> map(date, real)");
    assert!(values(&["f(row) -> json"], &[Type::anonymous_row([Date])]).is_ok());
    assert!(values(&["f(T: row) -> T"], &[Date]).is_err());
    assert_eq!(values(&["f(E...) -> E"], &[Integer, Unknown, Real]).unwrap(), "real, real, real -> real");
    assert_eq!(values(&["f(any...) -> date"], &[Integer, Json]).unwrap(), "integer, json -> date");
    assert!(values(&["f(E...) -> E"], &[]).is_err());
}

#[test]
fn a_bare_null_is_ambiguous_only_if_the_results_differ() {
    assert!(values(&["f(varchar(x)) -> bigint", "f(varbinary) -> bigint"], &[Unknown]).is_ok());
    let error = values(&["f(varchar(x)) -> varchar(x)", "f(varbinary) -> varbinary"], &[Unknown]).unwrap_err();
    assert_eq!(error.code(), ErrorCode::AmbiguousFunctionCall);
}

#[test]
fn a_lambda_widens_its_state() {
    let reduce = ["f(array(T), S, function(S, T, S), function(S, R)) -> R"];
    let (array, zero) = (Argument::Value(Type::array(Bigint)), Argument::Value(Integer));
    let arguments = [array, zero, Argument::Lambda(2), Argument::Lambda(1)];
    let mut last = [Vec::new(), Vec::new()];
    let resolved = call(&reduce, &arguments, &mut |position, parameters| {
        last[position - 2] = parameters.to_vec();
        Ok(parameters.last().unwrap().clone())
    });
    assert_eq!(resolved.unwrap(), "array(bigint), bigint, bigint, bigint -> bigint");
    assert_eq!(last, [vec![Bigint, Bigint], vec![Bigint]]);
}

#[test]
fn a_lambda_is_analysed_once_if_nothing_widens() {
    let transform = ["f(array(T), function(T, U)) -> array(U)"];
    let mut count = 0;
    let mut body = |_, _: &[Type]| {
        count += 1;
        Ok(Date)
    };
    let resolved = call(&transform, &[Argument::Value(Unknown), Argument::Lambda(1)], &mut body);
    assert_eq!(resolved.unwrap(), "array(unknown), date -> array(date)");
    let error = call(&transform, &[Argument::Value(Unknown), Argument::Lambda(2)], &mut body).unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidParameterUsage);
    assert_eq!(count, 1);
}

#[test]
fn a_lambdas_result_is_not_converted() {
    let arguments = [Argument::Value(Type::array(Date)), Argument::Lambda(1)];
    let error = call(&["f(array(T), function(T, boolean)) -> T"], &arguments, &mut |_, _| Ok(Unknown)).unwrap_err();
    assert_eq!(error.code(), ErrorCode::FunctionNotFound);
}

#[test]
fn find_refuses_arguments_that_need_a_conversion() {
    let signature = Signature::parse("f(bigint, varchar) -> bigint").unwrap();
    let with = |ty| find("f", &[&signature], &[Expr::null(ty), Expr::null(Type::varchar(1))], Dialect::default());
    assert_eq!(with(Bigint).unwrap(), 0);
    assert!(with(Integer).is_err());
}
