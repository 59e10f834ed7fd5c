//! `/v1/info` and `/v1/query`.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use lakegate_engine::{Query, TRINO_VERSION};
use lakegate_types::error;
use serde_json::{Value, json};

use super::local_only::base_uri;
use super::page::FailureInfo;
use super::{Refusal, Server, headers};

const ACTIVE: &str = "ACTIVE";

pub(super) async fn server(State(server): State<Arc<Server>>) -> Json<Value> {
    Json(json!({
        "nodeId": server.settings.node_id,
        "state": ACTIVE,
        "nodeVersion": { "version": TRINO_VERSION },
        "environment": server.settings.environment,
        "coordinator": true,
        "starting": false,
        "uptime": format!("{:.2}s", server.started.elapsed().as_secs_f64()),
    }))
}

pub(super) async fn state() -> Json<&'static str> {
    Json(ACTIVE)
}

pub(super) async fn queries(State(server): State<Arc<Server>>, headers: HeaderMap) -> Result<Json<Value>, Refusal> {
    headers::user(&headers)?;
    let base = base_uri(&headers)?;
    Ok(Json(server.engine.queries.all().iter().map(|query| describe(query, &base)).collect()))
}

pub(super) async fn query(
    State(server): State<Arc<Server>>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    headers::user(&headers)?;
    let query = server.engine.queries.get(&id).ok_or_else(|| Refusal(StatusCode::GONE, "Query not found".into()))?;
    Ok(Json(describe(&query, &base_uri(&headers)?)))
}

pub(super) async fn cancel(
    State(server): State<Arc<Server>>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<StatusCode, Refusal> {
    headers::user(&headers)?;
    if let Some(query) = server.engine.queries.get(&id) {
        query.end(Err(error!(UserCanceled, "Query was canceled")));
    }
    Ok(StatusCode::NO_CONTENT)
}

fn describe(query: &Query, base: &str) -> Value {
    let status = query.status();
    let code = status.error.as_ref().map(|error| error.code());
    json!({
        "queryId": query.id,
        "self": format!("{base}/v1/query/{}", query.id),
        "state": status.state.name(),
        "query": query.sql,
        "session": { "user": query.user, "source": query.source },
        "queryStats": {
            "createTime": query.created.to_string(),
            "elapsedTime": format!("{}ms", status.ended.unwrap_or_else(|| query.age()).as_millis()),
        },
        "errorType": code.map(|code| code.kind().name()),
        "errorCode": code.map(|code| json!({ "code": code.number(), "name": code.name(), "type": code.kind().name() })),
        "failureInfo": status.error.map(|error| FailureInfo::new(&error, &query.sql)),
    })
}
