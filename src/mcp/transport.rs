//! The SDK's transport on stdio, without the responses that a confused client may send.

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;

pub fn stdio() -> impl Transport<RoleServer> {
    let (input, output) = rmcp::transport::stdio();
    WithoutResponses(AsyncRwTransport::new_server(input, output))
}

/// We send no requests, so no response is wanted. One that came before the handshake would end the SDK's server.
struct WithoutResponses<T>(T);

impl<T: Transport<RoleServer>> Transport<RoleServer> for WithoutResponses<T> {
    type Error = T::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            match self.0.receive().await? {
                JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {}
                wanted => return Some(wanted),
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.0.close().await
    }
}
