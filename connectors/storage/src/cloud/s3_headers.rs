//! The headers that give a new S3 object its ACL and its storage class.
//!
//! `object_store` can only add a header to every request, and these belong on those that start an object alone.

use async_trait::async_trait;
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{ClientOptions, HeaderMap};

use super::Connections;

#[derive(Debug, Clone)]
pub(super) struct ObjectHeaders {
    pub(super) headers: HeaderMap,
    pub(super) region: String,
    /// `None` if requests are not signed.
    pub(super) credentials: Option<AwsCredentialProvider>,
    pub(super) connections: Connections,
}

#[derive(Debug)]
struct Service(ObjectHeaders, HttpClient);

impl HttpConnector for ObjectHeaders {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Service(self.clone(), self.connections.connect(options)?)))
    }
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let Self(ObjectHeaders { headers, region, credentials, .. }, client) = self;
        let query = request.uri().query().unwrap_or_default().trim_end_matches('=');
        if matches!((request.method().as_str(), query), ("PUT", "") | ("POST", "uploads")) {
            request.headers_mut().extend(headers.clone());
            if let Some(credentials) = credentials {
                let credential = credentials.get_credential().await;
                let credential = credential.map_err(|cause| HttpError::new(HttpErrorKind::Unknown, cause))?;
                let digest = request.headers().get("x-amz-content-sha256").and_then(|text| hex::decode(text).ok());
                let authorizer = AwsAuthorizer::new(&credential, "s3", region);
                authorizer.authorize(&mut request, digest.as_deref());
            }
        }
        client.execute(request).await
    }
}
