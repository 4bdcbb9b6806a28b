//! The layering that `docs/architecture.md` describes.

use crate::support::{files, repository};

#[test]
fn imports_point_down_only() {
    let layers = ["model", "store", "formats", "agents", "remote", "service", "rpc", "acp", "mcp", "cli"];
    let libraries = ["rusqlite", "tokio_postgres", "jsonrpsee", "rmcp"];
    let allowed: [(&str, &[&str]); _] = [
        ("model", &["model"]),
        ("os", &[]),
        ("store", &["model", "store", "rusqlite"]),
        ("formats", &["model", "formats"]),
        ("agents", &["model", "formats", "agents", "rusqlite"]),
        ("remote", &["model", "remote", "tokio_postgres", "rusqlite"]),
        ("remote/folder", &["model", "remote", "rusqlite"]),
        ("remote/postgres", &["model", "remote", "tokio_postgres"]),
        ("service", &["model", "store", "formats", "agents", "remote", "service"]),
        ("rpc", &["model", "formats", "agents", "service", "rpc", "jsonrpsee"]),
        ("acp", &["model", "formats", "agents", "service", "acp"]),
        ("acp/mapping", &["model", "formats", "agents"]),
        ("mcp", &["model", "agents", "service", "mcp", "rmcp"]),
        ("cli", &["model", "formats", "agents", "service", "rpc", "acp", "mcp", "cli"]),
    ];
    for (layer, allowed) in allowed {
        let is_foreign = |name: &&str| !allowed.contains(name);
        let mut forbidden: Vec<_> =
            layers.into_iter().filter(is_foreign).map(|name| format!("crate::{name}")).collect();
        forbidden.extend(libraries.into_iter().filter(is_foreign).map(str::to_owned));
        match layer {
            "model" => forbidden.extend(["std::fs", "crate::os"].map(str::to_owned)),
            "acp/mapping" => forbidden.extend(["super::super", "std::fs", "std::io"].map(str::to_owned)),
            _ => {}
        }
        for (path, source) in files(&repository().join("src").join(layer)) {
            let source = String::from_utf8(source).unwrap();
            assert_eq!(forbidden.iter().find(|name| source.contains(*name)), None, "in {layer}/{}", path.display());
        }
    }
}
