//! Connection strings, services and variables mean what they mean to `psql`.
//!
//! Each case names the port or the socket folder of the test's own server, so none can reach another.

use pretty_assertions::assert_eq;

use crate::access::push;
use crate::server::Server;
use crate::support::{Home, user, write};

/// A connection string, the environment, and the role and database that they lead to, or else our error.
type Case = (&'static str, &'static [(&'static str, &'static str)], Result<&'static str, &'static str>);

#[test]
fn options_mean_what_they_mean_to_psql() {
    let mut server = Server::start();
    server.sql("CREATE ROLE ada LOGIN SUPERUSER; CREATE ROLE \"o'neil x\" LOGIN SUPERUSER");
    server.sql("CREATE DATABASE shop");
    let (port, folder) = (server.port.to_string(), server.path("").display().to_string());
    server.restart(
        &[&format!("unix_socket_directories={folder}")],
        "host all all 127.0.0.1/32 trust\nlocal all all trust",
    );
    let services = format!(
        "# ours\n[other]\nuser=nobody\n\n[shop]\nhost=127.0.0.1\n  port={port}\nuser=ada\ndbname=shop\n[odd]\nport={port}\nuser"
    );
    write(server.path("pg_service.conf"), services);
    let fill = |text: &str| {
        text.replace("{port}", &port).replace("{folder}", &folder).replace("{socket}", &folder.replace('/', "%2F"))
    };

    let cases: &[Case] = &[
        ("postgres://ada@{socket}/shop", &[("PGPORT", "{port}")], Ok("ada|shop")),
        ("postgres://ada@127.0.0.1:{port}/shop", &[("PGPORT", "x"), ("PGUSER", "admin")], Ok("ada|shop")),
        ("postgres://ada@{socket}/shop?port={port}", &[], Ok("ada|shop")),
        ("postgres://x@127.0.0.1:x/x?port={port}&user=ada&dbname=shop", &[], Ok("ada|shop")),
        ("postgresql://:{port}", &[("PGHOST", "127.0.0.1"), ("PGUSER", "ada"), ("PGDATABASE", "shop")], Ok("ada|shop")),
        ("postgres://o%27neil%20x@127.0.0.1:{port},127.0.0.1:{port}/shop", &[], Ok("o'neil x|shop")),
        ("postgres://ada@/shop?host={folder}&port={port}&sslmode=require", &[], Ok("ada|shop")),
        ("host=127.0.0.1 port = {port}  dbname=shop user='o\\'neil x'", &[], Ok("o'neil x|shop")),
        ("hostaddr=127.0.0.1 port={port} user=x user=ada dbname=shop options=''", &[], Ok("ada|shop")),
        ("service=shop", &[("PGSERVICEFILE", "{folder}/pg_service.conf"), ("PGUSER", "admin")], Ok("ada|shop")),
        ("postgres:///postgres?service=shop", &[("PGSYSCONFDIR", "{folder}")], Ok("ada|postgres")),
        ("user=admin", &[("PGSERVICE", "shop"), ("PGSYSCONFDIR", "{folder}")], Ok("admin|shop")),
        ("service=absent port={port}", &[("PGSYSCONFDIR", "{folder}")], Err("the service `absent` is not in")),
        ("service=odd port={port}", &[("PGSYSCONFDIR", "{folder}")], Err("pg_service.conf:12: this is no option")),
        (
            "postgres://ada@127.0.0.1:{port}/shop?client_encoding=UTF8&gssencmode=disable&sslcompression=0\
             &keepalives_count=3&fallback_application_name=x&target_session_attrs=primary&krbsrvname=postgres",
            &[],
            Ok("ada|shop"),
        ),
        ("postgres://ada@127.0.0.1:{port}/shop", &[("PGCHANNELBINDING", "require")], Err("channel binding")),
        ("postgres://ada@127.0.0.1:{port}/shop", &[("PGGSSENCMODE", "require")], Err("supported only as disable")),
        ("postgres://ada@127.0.0.1:{port}/shop", &[("PGREQUIRESSL", "1")], Err("does not support TLS")),
        ("postgres://ada@127.0.0.1:{port}/shop", &[("PGTARGETSESSIONATTRS", "read-only")], Err("not read only")),
        ("postgres://ada@127.0.0.1:{port}/shop", &[("PGOPTIONS", "-c nonsense=1")], Err("nonsense")),
        ("postgres://ada@127.0.0.1:{port}/shop?sslmode", &[], Err("lacks `=`")),
        ("postgres://ada@127.0.0.1:{port}/shop?colour=red", &[], Err("unknown option `colour`")),
        ("host=127.0.0.1 port={port} user='ada", &[], Err("must be a URL")),
    ];
    let home = Home::new();
    let mut sidecar = home.sidecar();
    for (number, (remote, variables, expected)) in cases.iter().enumerate() {
        let (remote, values) = (fill(remote), Vec::from_iter(variables.iter().map(|(_, value)| fill(value))));
        let variables = Vec::from_iter(variables.iter().zip(&values).map(|((name, _), value)| (*name, value.as_str())));

        let mut psql = server.command("psql");
        psql.envs(variables.iter().copied()).args([&remote, "-AtXc", "SELECT current_user, current_database()"]);
        let theirs = String::from_utf8(psql.output().unwrap().stdout).unwrap();
        assert_eq!(theirs.trim_end(), expected.unwrap_or(""), "psql {remote}");

        let id = format!("case-{number}");
        sidecar.create(&id, &[user("u1")]);
        let (outcome, printed) = push(&home, &remote, &variables);
        match expected {
            Ok(expected) => {
                let database = format!("{}?dbname={}", server.url(), expected.split('|').nth(1).unwrap());
                let sql = format!(
                    "SELECT role, current_database() FROM threadkeep.commits JOIN threadkeep.sessions USING (version)
                     WHERE id = '{id}'"
                );
                assert_eq!(outcome, Ok(()), "{remote}");
                assert_eq!(server.run("psql", &[&database, "-AtXc", &sql]).trim_end(), *expected, "{remote}");
            }
            Err(why) => assert!(outcome.is_err() && printed.contains(why), "{remote}: {printed}"),
        }
    }
}

#[test]
fn a_protection_that_we_lack_is_refused_and_not_ignored() {
    let server = Server::start();
    for (variable, value) in [("PGSSLCRL", "root.crl"), ("PGREQUIREPEER", "postgres"), ("PGREQUIREAUTH", "md5")] {
        let (outcome, _) = push(&Home::new(), &server.url(), &[(variable, value)]);
        assert!(outcome.unwrap_err().ends_with(&format!("(or {variable}) is not supported")));
    }
}
