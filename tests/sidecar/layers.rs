//! The layering that `docs/architecture.md` describes.

use std::path::Path;

use crate::support::files;

#[test]
fn imports_point_down_only() {
    let forbidden: [(&str, &[&str]); _] = [
        (
            "model",
            &[
                "crate::store",
                "crate::formats",
                "crate::service",
                "crate::rpc",
                "crate::acp",
                "crate::cli",
                "rusqlite",
                "std::fs",
            ],
        ),
        ("store", &["crate::formats", "crate::service", "crate::rpc", "crate::acp", "crate::cli"]),
        ("formats", &["crate::store", "crate::service", "crate::rpc", "crate::acp", "crate::cli"]),
        ("service", &["crate::rpc", "crate::acp", "crate::cli", "rusqlite", "jsonrpsee"]),
        ("rpc", &["crate::store", "crate::acp", "crate::cli", "rusqlite"]),
        ("acp", &["crate::store", "crate::rpc", "crate::cli", "rusqlite"]),
        ("acp/mapping", &["crate::service", "crate::acp", "super::super", "std::fs", "std::io"]),
        ("cli", &["crate::store", "rusqlite"]),
    ];
    for (layer, names) in forbidden {
        for (path, source) in files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer)) {
            let source = String::from_utf8(source).unwrap();
            assert_eq!(names.iter().find(|name| source.contains(**name)), None, "in {layer}/{}", path.display());
        }
    }
}
