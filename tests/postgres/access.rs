//! Passwords, roles and TLS.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::machine::{converge, moves};
use crate::server::Server;
use crate::support::texts;
use crate::support::{Home, files, user, write};
use crate::sync::secrets::{SECRET, erase, tells};

/// Pushes with the command line, logging all it can. Returns the last line of a failure, and all that it printed.
pub fn push(home: &Home, url: &str, variables: &[(&str, &str)]) -> (Result<(), String>, String) {
    let mut command = home.command();
    command.args(["push", "--remote", url]).env("THREADKEEP_LOG", "trace").envs(variables.iter().copied());
    let output = command.stdin(Stdio::null()).stderr(Stdio::piped()).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success().then_some(()).ok_or_else(|| printed.lines().last().unwrap().to_owned()), printed)
}

#[test]
fn the_password_comes_from_the_url_the_environment_or_the_file_and_goes_nowhere() {
    let mut server = Server::start();
    server.sql("CREATE ROLE ada LOGIN SUPERUSER PASSWORD 'hunter2:@/x'");
    server.restart(&[], "host all ada 127.0.0.1/32 scram-sha-256");
    let (home, plain) = (Home::new(), server.url_of("ada"));
    let mut sidecar = home.sidecar();
    let passfile = |mode| {
        let lines = format!("# other\n*:1:*:*:wrong\n127.0.0.1:{}:*:ada:hunter2\\:@/x\n", server.port);
        std::fs::set_permissions(write(home.path(".pgpass"), lines), PermissionsExt::from_mode(mode)).unwrap();
    };
    let mut attempt = |url: &str, variables: &[(&str, &str)], expected: Result<(), &str>| {
        sidecar.ok("session/create", json!({}));
        let (outcome, printed) = push(&home, url, variables);
        assert_eq!(outcome.is_ok(), expected.is_ok(), "{printed}");
        assert!(printed.contains(expected.err().unwrap_or("Pushed")) && !printed.contains("hunter2"), "{printed}");
    };

    attempt(&server.url_of("ada:hunter2%3A%40%2Fx"), &[("PGPASSWORD", "wrong")], Ok(()));
    attempt(&format!("{plain}?password=hunter2%3A%40%2Fx"), &[], Ok(()));
    attempt(&plain, &[("PGPASSWORD", "hunter2:@/x")], Ok(()));
    attempt(&plain, &[], Err("password missing"));
    attempt(&server.url_of("ada:hunter2"), &[], Err("password authentication failed"));
    attempt(&server.url_of("ada:x@hunter2"), &[], Err("write `@` as %40"));
    attempt("postgres://ada:hunter2/x@127.0.0.1:port/db", &[], Err("remote"));
    attempt(&format!("{plain}&password=hunter2"), &[], Err("must start with `?`"));
    attempt(&format!("{plain}?password=x&hunter2=y"), &[], Err("write `&` as %26"));
    let pairs = format!("host=127.0.0.1 port={} user=ada dbname=postgres", server.port);
    attempt(&format!("{pairs} password='hunter2:@/x'"), &[], Ok(()));
    attempt(&format!("{pairs} password=x hunter2=y"), &[], Err("in single quotes"));
    attempt(&format!("{pairs} password=x hunter2"), &[], Err("must be a URL"));
    attempt(&format!("{}?a=b", server.url_of("ada:hunter2").replace("postgres:", "mysql:")), &[], Err("must be a URL"));
    passfile(0o644);
    attempt(&plain, &[], Err("chmod 600"));
    passfile(0o600);
    attempt(&plain, &[], Ok(()));

    let stored = String::from_iter(files(&home.path("state")).values().map(|bytes| String::from_utf8_lossy(bytes)));
    assert!(!stored.contains("hunter2") && !server.dump().contains("hunter2"));
}

#[test]
fn the_documented_roles_can_pull_and_push() {
    let mut server = Server::start();
    server.restart(&[], "host all all 127.0.0.1/32 trust");
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/postgres.md")).unwrap();
    let grants = manual.split("```sql").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let (mut laptop, mut desktop) = (server.machine(), server.machine());
    let [reader, writer] = ["reader", "writer"].map(|role| json!({"remote": server.url_of(role)}));
    server.sql("CREATE ROLE stranger LOGIN");
    let stranger = json!({"remote": server.url_of("stranger")});
    assert_eq!(moves(&desktop.ok("remote/pull", stranger.clone())), [] as [&str; 0]);

    laptop.create("s", &[user("u1")]);
    laptop.push();
    server.sql(grants);
    laptop.append("s", &[user("u2"), user("u3")]);
    laptop.ok("session/erase", json!({"sessionId": "s", "entryId": "u1"}));
    assert_eq!(moves(&laptop.ok("remote/push", writer)), ["pushed s extended"]);
    assert_eq!(desktop.refusal("remote/pull", stranger), json!(["remote"]));
    assert_eq!(moves(&desktop.ok("remote/sync", reader.clone())), ["pulled s created"]);
    assert_eq!(desktop.bundles(), laptop.bundles());

    desktop.say("s", "u4");
    let error = desktop.error("remote/push", reader);
    assert!(error["message"].as_str().unwrap().contains("permission denied"), "{error}");
}

#[test]
fn each_sslmode_does_what_libpq_does() {
    let mut server = Server::start();
    server
        .sql("CREATE ROLE secure LOGIN SUPERUSER; CREATE ROLE open LOGIN SUPERUSER; CREATE ROLE card LOGIN SUPERUSER");
    let issue = |name: &str, more: &str| {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        let args = format!("req -x509 {key} -subj /CN={name} -keyout {name}.key -out {name}.crt {more}");
        server.run("openssl", &Vec::from_iter(args.split_whitespace()));
    };
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost";
    [("ca", ""), ("other", ""), ("server", leaf), ("card", leaf)].iter().for_each(|(name, more)| issue(name, more));

    let (port, folder) = (server.port, server.path("").display().to_string());
    let check = |(role, host, options, expected): (&str, &str, &str, Result<(), &str>)| {
        let url = format!("postgres://{role}@{host}:{port}/postgres?{}", options.replace('~', &folder));
        let (outcome, printed) = push(&Home::new(), &url, &[]);
        assert!(
            outcome.is_ok() == expected.is_ok() && printed.contains(expected.err().unwrap_or("")),
            "{url}: {printed}"
        );
    };
    let warns = |url: String| push(&Home::new(), &url, &[]).1.contains("is not encrypted");
    assert_eq!(["", "?sslmode=disable"].map(|options| warns(server.url() + options)), [true, false]);
    check(("admin", "127.0.0.1", "sslmode=prefer", Ok(())));
    check(("admin", "127.0.0.1", "sslmode=require", Err("does not support TLS")));

    server.restart(
        &["ssl=on", "ssl_max_protocol_version=TLSv1.2", "ssl_cert_file=../server.crt", "ssl_key_file=../server.key", "ssl_ca_file=../ca.crt"],
        "hostssl all secure 127.0.0.1/32 trust\nhostnossl all open 127.0.0.1/32 trust\nhostssl all card 127.0.0.1/32 cert",
    );
    [
        ("secure", "127.0.0.1", "sslmode=disable", Err("no encryption")),
        ("open", "127.0.0.1", "sslmode=disable", Ok(())),
        ("secure", "127.0.0.1", "sslmode=allow", Ok(())),
        ("secure", "127.0.0.1", "", Ok(())),
        ("open", "127.0.0.1", "sslmode=prefer", Ok(())),
        ("secure", "127.0.0.1", "sslmode=require", Ok(())),
        ("open", "127.0.0.1", "sslmode=require", Err("SSL encryption")),
        ("secure", "127.0.0.1", "sslmode=require&sslrootcert=~other.crt", Err("UnknownIssuer")),
        ("secure", "127.0.0.1", "sslmode=verify-ca&sslrootcert=~ca.crt", Ok(())),
        ("secure", "127.0.0.1", "sslmode=verify-ca&sslrootcert=~other.crt", Err("UnknownIssuer")),
        ("secure", "127.0.0.1", "sslmode=verify-ca", Err("needs sslrootcert")),
        ("secure", "localhost", "sslmode=verify-full&sslrootcert=~ca.crt", Ok(())),
        ("secure", "127.0.0.1", "sslmode=verify-full&sslrootcert=~ca.crt", Err("not valid for name")),
        ("secure", "localhost", "sslmode=verify-full", Err("UnknownIssuer")),
        ("secure", "localhost", "sslmode=verify-full&sslrootcert=~absent.crt", Err("absent.crt")),
        ("secure", "localhost", "sslmode=strict", Err("sslmode must be")),
        ("open", "127.0.0.1", "ssl=true", Err("SSL encryption")),
        ("open", "127.0.0.1", "requiressl=1", Err("SSL encryption")),
        ("secure", "127.0.0.1", "ssl_max_protocol_version=TLSv1.2&sslsni=0", Ok(())),
        ("secure", "127.0.0.1", "sslmode=require&ssl_min_protocol_version=TLSv1.3", Err("ProtocolVersion")),
        ("card", "127.0.0.1", "sslmode=require", Err("client certificate")),
        ("card", "127.0.0.1", "sslmode=require&sslcert=~card.crt&sslkey=~card.key", Ok(())),
    ]
    .into_iter()
    .for_each(check);
    assert_eq!(["secure", "open"].map(|role| warns(server.url_of(role))), [false, true]);
}

#[test]
fn a_role_that_may_only_push_can_erase_and_one_that_may_only_pull_follows() {
    let server = Server::start();
    let [mut laptop, mut desktop] = server.sharing(&["u1"]);
    laptop.append("s", &[tells("u2")]);
    converge(&server, &mut [&mut laptop, &mut desktop]);
    server.sql(
        "CREATE ROLE reader LOGIN; CREATE ROLE writer LOGIN; GRANT USAGE ON SCHEMA threadkeep TO reader, writer;
         GRANT SELECT ON ALL TABLES IN SCHEMA threadkeep TO reader, writer;
         GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA threadkeep TO writer",
    );
    erase(&mut laptop);
    laptop.ok("remote/push", json!({"remote": server.url_of("writer")}));
    desktop.ok("remote/pull", json!({"remote": server.url_of("reader")}));
    assert_eq!(texts(&desktop.entries("s")), ["u1", "u2 [erased]"]);
    assert!(!server.holds(SECRET));
}
